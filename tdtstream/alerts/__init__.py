"""From decisions to webhooks and Slack: `routing` fills an outbox, and a `courier` empties it."""
