"""Records and settings with no behaviour to speak of. Importing them loads no compiler and no client."""
