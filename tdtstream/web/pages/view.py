"""What every page's route uses: a view that renders its template, redirects, and paging."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import urlencode

from fastapi import Depends, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from tdtstream.core.addresses import event_path
from tdtstream.core.errors import Unavailable
from tdtstream.core.person import Person
from tdtstream.database.history import Action
from tdtstream.desk.catalogue import summary
from tdtstream.desk.desk import Desk
from tdtstream.desk.subscriptions import subscribed
from tdtstream.web.access import LOCAL_USER
from tdtstream.web.dependencies import EventId
from tdtstream.web.rendering import render
from tdtstream.web.time_zones import reader_zone

T = TypeVar("T")

_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


class View:
    """A request for a page, with the desk that answers it."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.desk: Desk = request.app.state.desk
        self.user: Person | None = getattr(request.state, "user", None)
        """None on a public page."""
        self.zone = reader_zone(request)

    def page(self, template: str, status: int = 200, /, **context: Any) -> Response:
        """A `problem` in the context is shown as an error notice."""
        request, query, user = self.request, self.request.query_params, self.user
        shared = {"path": request.scope["path"], "query": query, "q": query.get("q", ""), "problem": None}
        shared |= {
            "zone": self.zone,
            "address": f"{request.scope['path']}?{query}".removesuffix("?")
            if request.method == "GET"
            else "/",
            "user": user,
            "is_signed_in": user not in (None, LOCAL_USER),
            "can_edit": bool(user and user.has_role("editor")),
            "is_admin": bool(user and user.has_role("admin")),
            "subscribed": partial(subscribed, self.desk, user),
            "counters": getattr(request.state, "counters", {}),
        }
        return HTMLResponse(render(template, **shared | context), status)


class EventView(View):
    """A request for one of an event's tabs. Raises NotFound if there is no such event."""

    def __init__(self, request: Request, event_id: EventId) -> None:
        super().__init__(request)
        self.event = self.desk.registry.get(event_id)

    def page(self, template: str, status: int = 200, /, **context: Any) -> Response:
        desk, event = self.desk, self.event
        shared = {
            "event": event,
            "summary": summary(event, desk.store.seq()),
            "verdicts": {verdict.example.story.id: verdict.yes for verdict in event.verdicts},
            "example_ids": {example.story.id for example in (*event.examples, *event.counter_examples)},
            "authors": self._authors(),
            "warnings": desk.registry.warnings(event),
            "questions": len(desk.questions(event)) if "ask" in self.request.query_params else 0,
        }
        return super().page(template, status, **shared | context)

    def _authors(self) -> dict[tuple[Action, str], str]:
        """Who gave each verdict and wrote the note. Some of an event's tabs work while the database is down."""
        with suppress(Unavailable):
            if self.event.verdicts or self.event.settings.note:
                return self.desk.history.authors(self.event.id)
        return {}

    def redirect(self, tab: str = "", **query: object) -> Response:
        return redirect(event_path(self.event.id) + tab, **query)


TheView = Annotated[View, Depends()]
TheEventView = Annotated[EventView, Depends()]
FormText = Annotated[str, Form()]
FormFlag = Annotated[bool, Form()]


def redirect(path: str, **query: object) -> Response:
    """Redirect to a page of this desk, never to another site. notices.html turns `done` in the query into a notice."""
    path = path if _LOCAL_PATH.fullmatch(path) else "/"
    return RedirectResponse(f"{path}{'&' if '?' in path else '?'}{urlencode(query)}" if query else path, 303)


class Paged(Generic[T]):
    """One page of a list. Pages count from 1, and a number past the end gives the last page."""

    def __init__(self, everything: Sequence[T], page: int, size: int = 25) -> None:
        self.total = len(everything)
        self.last = max(-(-self.total // size), 1)
        self.page = min(max(page, 1), self.last)
        self.items = everything[(self.page - 1) * size : self.page * size]
