"""The score stage: vectors in, decisions out. Events learn from their own matches here."""
