"""Trading the token for a cookie."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response

from tdtstream.web.pages.responses import go, page
from tdtstream.web.sessions import COOKIE, SESSION_SECONDS

router = APIRouter()


@router.get("/sign-in")
def ask(request: Request, back: str = "/") -> Response:
    return page(request, "sign_in.html", back=back) if request.app.state.token else go(back)


@router.post("/sign-in")
def sign_in(
    request: Request, token: Annotated[str, Form()] = "", back: Annotated[str, Form()] = "/"
) -> Response:
    sessions = request.app.state.sessions
    if not (sessions and sessions.is_token(token)):
        return page(request, "sign_in.html", 403, back=back, problem="that is not this desk's token")
    response = go(back)
    response.set_cookie(
        COOKIE,
        sessions.begin(),
        max_age=SESSION_SECONDS,
        secure=request.headers.get("origin", str(request.base_url)).startswith("https:"),
        httponly=True,
        samesite="lax",
    )
    return response


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    if sessions := request.app.state.sessions:
        sessions.end(request.cookies.get(COOKIE, ""))
    response = go("/sign-in")
    response.delete_cookie(COOKIE)
    return response
