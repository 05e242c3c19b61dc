"""Build a webhook request: JSON, signed according to Standard Webhooks (https://www.standardwebhooks.com)."""

import base64
import hmac
from datetime import UTC, datetime

import msgspec
import xxhash

from tdtstream.alerts.endpoints import Webhook
from tdtstream.core.decision import Decision, iso

FORMAT = 1


def request(
    endpoint: Webhook, decisions: list[Decision], reason: str | None, now: float
) -> tuple[bytes, dict[str, str]]:
    """The body and headers for one decision or, given a reason, for a digest of several."""
    data: object
    if reason:
        ids = " ".join(sorted(decision["id"] for decision in decisions))
        kind, message_id = "digest", f"digest-{xxhash.xxh3_128_hexdigest(ids.encode())}"
        data = {"reason": reason, "decisions": decisions}
    else:
        kind = "storyline" if decisions[0]["kind"] == "storyline" else "decision"
        message_id, data = decisions[0]["id"], decisions[0]
    timestamp = decisions[-1]["decided_at"] or iso(datetime.fromtimestamp(now, UTC))
    body = msgspec.json.encode(
        {"format": FORMAT, "type": f"tdtstream.{kind}", "timestamp": timestamp, "data": data}
    )
    signed = f"{message_id}.{int(now)}.".encode() + body
    signatures = (base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in endpoint.keys)
    return body, endpoint.headers | {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now)),
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }
