"""Deliver decisions to webhooks, Slack, e-mail and chat services.

`routing` queues each alert in the outbox of every endpoint that wants it. One `dispatcher` for each endpoint reads
the alerts that are due, lets `planning` and `suppression` decide what to send, and sends it through `transport`.
They go by the endpoint's `history`, and by each alert's `standing` given its story's current state.

People's own subscriptions use the same parts: each person's mail and each of the team's `channels` is a `subscriber`,
which is an endpoint with an outbox, and `subscriber_pool` gives their dispatchers turns.
"""
