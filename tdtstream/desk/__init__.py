"""The news desk: pages and an HTTP API over either back end. See docs/desk.md."""
