"""The develop stage: matches in, and each match out again with its development."""
