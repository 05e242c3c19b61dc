"""The HTTP API. Each route's docstring is its entry in the OpenAPI description."""
