"""Matching queries against stories, for watches and for search. `core.query` has the language."""
