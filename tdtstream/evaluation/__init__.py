"""Measuring and tuning tracking on labelled stories. See docs/evaluation.md."""
