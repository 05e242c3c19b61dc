"""The API's routes for what was skipped, expired or dropped."""

from fastapi.responses import Response

from tdtstream.stores import losses
from tdtstream.web.api.openapi import described, record
from tdtstream.web.api.parameters import api_router
from tdtstream.web.dependencies import TheDesk

router = api_router()


@router.get("/losses", **described(list[losses.Loss]))
def list_losses(desk: TheDesk) -> Response:
    """What was skipped, expired or dropped, and has not been dismissed."""
    return record(losses.undismissed(desk.backend.documents))


@router.delete("/losses", **described(status=204))
def dismiss_losses(desk: TheDesk) -> Response:
    """Stop showing the losses so far."""
    losses.dismiss(desk.backend.documents)
    return Response(status_code=204)
