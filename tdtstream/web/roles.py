"""How a route declares the role that it needs. A route that declares none is closed to everyone.

    router = APIRouter(dependencies=READ_OR_EDIT)

    @router.post("/seen", dependencies=VIEWER)  # a route's declaration overrides its router's

FastAPI reads a form before it calls any dependency, so the middleware enforces the declarations.
"""

from dataclasses import dataclass
from typing import Literal

from fastapi import Depends, FastAPI
from fastapi.routing import RouteContext, iter_route_contexts

from tdtstream.core.person import Role

Needed = Role | Literal["public"]


@dataclass(frozen=True)
class _Declaration:
    to_read: Needed
    to_change: Needed

    async def __call__(self) -> None:
        pass


PUBLIC = [Depends(_Declaration("public", "public"))]
"""Nobody is identified. The route must check any secret that its address holds, and its body may have 4 KiB."""
VIEWER = [Depends(_Declaration("viewer", "viewer"))]
READ_OR_EDIT = [Depends(_Declaration("viewer", "editor"))]
"""GET needs a viewer, and any other method needs an editor."""
EDITOR = [Depends(_Declaration("editor", "editor"))]
ADMIN = [Depends(_Declaration("admin", "admin"))]


class RouteRoles:
    """The role that each of an application's routes needs."""

    def __init__(self, app: FastAPI) -> None:
        routes = [route for route in iter_route_contexts(app.routes) if route.methods]
        self.routes = [
            (method, route, _needed(route, method)) for route in routes for method in route.methods or ()
        ]

    def needed(self, method: str, path: str) -> Needed | None:
        """None if the route is closed. If there is no such route, only a viewer is told so."""
        if path.startswith("/static/"):
            return "public"
        method = "GET" if method == "HEAD" else method
        found = (role for its, route, role in self.routes if its == method and route.path_regex.match(path))
        return next(found, "viewer")


def _needed(route: RouteContext, method: str) -> Needed | None:
    for each in reversed(getattr(route, "dependencies", ())):
        if isinstance(each.dependency, _Declaration):
            return each.dependency.to_read if method == "GET" else each.dependency.to_change
    return None
