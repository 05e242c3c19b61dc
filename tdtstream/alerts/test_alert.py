"""The test alert: sent at once and past the outbox, so that its sender sees how it fared."""

import uuid
from contextlib import closing
from datetime import UTC, datetime

from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.transport import Failure, Sender
from tdtstream.core.decision import FORMAT, Decision, iso

NAME = "tdtstream-test"


def send_test_alert(endpoint: Endpoint, now: float) -> Failure | None:
    time = iso(datetime.fromtimestamp(now, UTC))
    decision = Decision(
        format=FORMAT,
        id=uuid.uuid4().hex,
        kind="live",
        story_id=NAME,
        seq=0,
        event_id=NAME,
        event_version=1,
        event_name="Test alert",
        tags=[],
        decision="YES",
        score=1.0,
        threshold=0.0,
        scores={},
        terms=[],
        ruled_out=None,
        title=f"This is a test of the endpoint {endpoint.name}, not a story",
        url=None,
        source="tdtstream",
        published=time,
        embargoed=None,
        copy_of=None,
        arrived_at=time,
        decided_at=time,
    )
    with closing(Sender(endpoint)) as sender:
        return sender.send([decision], None, now)
