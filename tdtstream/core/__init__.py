"""Plain records and settings. Importing them loads neither Numba nor a database or Kafka client."""
