"""Each contract of storage once, and its implementations in memory, SQLite and Redis."""
