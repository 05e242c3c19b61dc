"""The fast scorer. `scoring.reference` is its slow twin."""
