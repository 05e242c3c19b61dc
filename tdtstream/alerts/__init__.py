"""Deliver decisions to webhooks, Slack, e-mail and chat services.

`routing` queues each alert in the outbox of every endpoint that wants it. One `dispatcher` for each endpoint reads
the alerts that are due, lets `planning` and `suppression` decide what to send, and sends it through `transport`.
They go by the endpoint's `history`, and by each alert's `standing` given its story's current state.
"""
