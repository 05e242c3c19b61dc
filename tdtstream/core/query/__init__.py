"""The query language of watches and search. docs/watches.md describes it, and `text.search` matches it."""
