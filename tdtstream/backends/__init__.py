"""The two systems that the desk and the commands can work on: one process with a SQLite file, or a cluster."""
