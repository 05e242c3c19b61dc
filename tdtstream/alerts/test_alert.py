"""Test alerts, which show that an endpoint, a mail server or a channel works."""

import uuid
from contextlib import closing
from datetime import UTC, datetime

from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.failures import Failure
from tdtstream.alerts.recipients import Reached
from tdtstream.alerts.routing import blank_alert
from tdtstream.alerts.transport import Transport
from tdtstream.core.decision import Decision, iso

NAME = "tdtstream-test"


def send_test_alert(endpoint: Endpoint, now: float) -> Failure | None:
    """Send it directly, bypassing the outbox, so that the caller sees the result."""
    time = iso(datetime.fromtimestamp(now, UTC))
    decision: Decision = {
        **blank_alert(uuid.uuid4().hex, "live", NAME, 0),
        "event_id": NAME,
        "event_version": 1,
        "event_name": "Test alert",
        "score": 1.0,
        "threshold": 0.0,
        "title": f"This is a test of the endpoint {endpoint.name}, not a story",
        "source": "tdtstream",
        "published": time,
        "arrived_at": time,
        "decided_at": time,
    }
    with closing(Transport(endpoint)) as transport:
        return transport.send([decision], None, now, Reached())


def queued_test(sender: str, now: float) -> Decision:
    """A test to queue in an outbox. It is a story of its own and has no event, so nothing suppresses it."""
    alert_id, time = uuid.uuid4().hex, iso(datetime.fromtimestamp(now, UTC))
    return {
        **blank_alert(alert_id, "live", f"{NAME}-{alert_id}", 0),
        "event_name": "Test alert",
        "title": f"This is a test by {sender}, not a story",
        "source": "tdtstream",
        "arrived_at": time,
        "new": True,
    }


def is_test(decision: Decision) -> bool:
    return decision["kind"] == "live" and decision["event_id"] is None
