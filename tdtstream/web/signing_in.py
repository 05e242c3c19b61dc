"""Trading the token for a cookie."""

import time
from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response

from tdtstream.web import guard
from tdtstream.web.answers import go, page

router = APIRouter()


@router.get("/sign-in")
def ask(request: Request, back: str = "/") -> Response:
    return page(request, "sign_in.html", back=back) if request.app.state.token else go(back)


@router.post("/sign-in")
def sign_in(
    request: Request, token: Annotated[str, Form()] = "", back: Annotated[str, Form()] = "/"
) -> Response:
    own = request.app.state.token
    if not (own and guard.same(token.strip(), own)):
        return page(request, "sign_in.html", 403, back=back, problem="that is not this desk's token")
    response = go(back)
    response.set_cookie(
        guard.COOKIE,
        guard.session(own, int(time.time()) + guard.SESSION_SECONDS),
        max_age=guard.SESSION_SECONDS,
        secure=request.headers.get("origin", "").startswith("https:"),
        httponly=True,
        samesite="lax",
    )
    return response


@router.post("/sign-out")
def sign_out() -> Response:
    response = go("/sign-in")
    response.delete_cookie(guard.COOKIE)
    return response
