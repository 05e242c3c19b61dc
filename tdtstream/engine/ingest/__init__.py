"""The ingest stage: stories in, vectors out."""
