"""`Tracker`: the engine and the desk's operations inside the caller's own process."""
