"""From words to terms and vectors."""
