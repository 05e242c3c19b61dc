"""Error responses: JSON for the API, and a page for a browser."""

from collections.abc import Mapping, Sequence

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.core.problem import Problem
from tdtstream.web.api.openapi import HttpFailure, as_json
from tdtstream.web.pages.view import View


def is_api(request: Request) -> bool:
    path: str = request.scope["path"]
    return path.startswith(("/api/", "/healthz", "/readyz", "/metrics", "/openapi.json"))


def failure(
    request: Request,
    status: int,
    cause: str,
    headers: Mapping[str, str] | None = None,
    problems: Sequence[Problem] = (),
) -> Response:
    if is_api(request):
        return as_json(HttpFailure(cause), status, headers)
    return View(request).page("failure.html", status, cause=cause, code=status, problems=problems)


async def handle_error(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            cause = "there is nothing at this address" if error.status_code == 404 else error.detail
            return failure(request, error.status_code, cause, error.headers)
        case RequestValidationError():
            first = error.errors()[0]
            return failure(request, 400, f"{first['loc'][-1]}: {first['msg'].lower()}")
        case Conflict():
            return failure(request, 412 if "if-match" in request.headers else 409, str(error))
        case NotFound():
            return failure(request, 404, str(error))
        case BadInput() | ClientDisconnect():
            return failure(request, 400, str(error))
    # The home page lists the problems even if it can show nothing else, but not to a stranger.
    monitor = request.app.state.desk.backend.monitor
    is_home = request.scope["path"] in ("/", "/events") and hasattr(request.state, "user")
    status = await run_in_threadpool(monitor.recent_status) if is_home else None
    return failure(request, 503, str(error), {"retry-after": "5"}, status.problem_details if status else ())
