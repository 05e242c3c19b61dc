"""Polling and fetching."""
