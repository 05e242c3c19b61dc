"""The API's routes for status and losses, and the probes and metrics for monitoring systems."""

from typing import Literal

import msgspec
from fastapi import APIRouter
from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from tdtstream.backends.status import Status
from tdtstream.core.errors import Unavailable
from tdtstream.stores import losses
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import api_router
from tdtstream.web.dependencies import TheDesk
from tdtstream.web.roles import PUBLIC, READ_OR_EDIT, VIEWER

router = api_router(READ_OR_EDIT)
monitoring = APIRouter(default_response_class=Response)


class Healthy(msgspec.Struct):
    status: Literal["ok"]


@router.get("/status", **described(Status))
def show_status(desk: TheDesk) -> Response:
    """Everything that is wrong, with its cause and since when, as `tdtstream status --json` gives it."""
    return as_json(desk.backend.monitor.status())


@monitoring.get("/healthz", dependencies=PUBLIC, **described(Healthy))
def check_liveness(desk: TheDesk) -> Response:
    """A liveness probe. It needs no token."""
    if reason := desk.backend.monitor.why_unhealthy():
        raise Unavailable(reason)
    return as_json(Healthy("ok"))


@monitoring.get("/readyz", dependencies=PUBLIC, **described(Healthy))
def check_readiness(desk: TheDesk) -> Response:
    """A readiness probe, which also asks the store and the database. It needs no token."""
    desk.store.seq()  # raises if the store does not answer
    desk.backend.documents.get("status", "checked")  # or the database
    return check_liveness(desk)


@monitoring.get("/metrics", dependencies=VIEWER, **described(media="text/plain"))
def show_metrics(desk: TheDesk) -> Response:
    """The metrics, in Prometheus's text format."""
    registry = CollectorRegistry()
    registry.register(desk.backend.monitor)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/losses", **described(list[losses.Loss]))
def list_losses(desk: TheDesk) -> Response:
    """What was skipped, expired or dropped, and has not been dismissed."""
    return as_json(losses.undismissed(desk.backend.documents))


@router.delete("/losses", **described(status=204))
def dismiss_losses(desk: TheDesk) -> Response:
    """Stop showing the losses so far."""
    losses.dismiss(desk.backend.documents)
    return Response(status_code=204)
