"""Text processing: words, languages, term vectors, near-duplicates, facts and search tokens."""
