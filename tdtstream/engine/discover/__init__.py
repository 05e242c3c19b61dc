"""The discover stage: vectors in, storylines out."""
