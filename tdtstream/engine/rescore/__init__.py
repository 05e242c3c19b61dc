"""Scoring retained stories again, for backfills, previews and explanations."""
