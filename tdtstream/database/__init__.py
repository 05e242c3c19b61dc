"""SQL storage for stories, matches, alerts and feeds: SQLite for `serve`, and PostgreSQL for the service.

`base.py` is the interface, and `sqlite.py` and `postgres.py` hold what differs between the two. Each other module has
the tables and queries of one subject. See docs/database.md.
"""
