"""The API's status route, and the probes and metrics for monitoring systems."""

from fastapi import APIRouter
from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from tdtstream.backends.status import Status
from tdtstream.core.errors import Unavailable
from tdtstream.web.api.openapi import described, record
from tdtstream.web.api.parameters import api_router
from tdtstream.web.dependencies import TheDesk

router = api_router()
monitoring = APIRouter(include_in_schema=False)


@router.get("/status", **described(Status))
def show_status(desk: TheDesk) -> Response:
    """Everything that is wrong, with its cause and since when, as `tdtstream status --json` gives it."""
    return record(desk.backend.monitor.status())


@monitoring.get("/healthz")
def check_liveness(desk: TheDesk) -> Response:
    if reason := desk.backend.monitor.why_unhealthy():
        raise Unavailable(reason)
    return record({"status": "ok"})


@monitoring.get("/readyz")
def check_readiness(desk: TheDesk) -> Response:
    desk.store.seq()  # raises if the store does not answer
    return check_liveness(desk)


@monitoring.get("/metrics")
def show_metrics(desk: TheDesk) -> Response:
    registry = CollectorRegistry()
    registry.register(desk.backend.monitor)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
