"""What people rely on, in SQL: SQLite for `serve`, and PostgreSQL for the service. docs/database.md describes it.

`base.py` is the interface, and `sqlite.py` and `postgres.py` hold what differs between the two. Each other module has
the tables and queries of one subject.
"""
