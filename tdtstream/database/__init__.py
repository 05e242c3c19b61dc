"""SQL storage for stories, matches, alerts and feeds: SQLite for `serve`, and PostgreSQL for the service.

`base.py` is the interface, and `sqlite.py` and `postgres.py` hold what differs between the two. Each other module has
the tables and queries of one subject. See docs/database.md, and the glossary in docs/architecture.md.

To *file* a story or a decision is to write it to these tables, after which it is *on file*. News is *told* at
the time when its story was first available and free of any embargo. A match *stands* while it still counts
as a match: see `Match.standing`.
"""
