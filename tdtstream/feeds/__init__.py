"""Poll RSS, Atom and JSON feeds, and fetch the articles that they link to. See docs/feeds.md."""
