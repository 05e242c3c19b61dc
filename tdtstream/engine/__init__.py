"""The pipeline, its stages, and the events that they work on."""
