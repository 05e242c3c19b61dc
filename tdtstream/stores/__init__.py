"""Storage: each interface is defined once here, and implemented in memory, in `sqlite/` and in `redis/`."""
