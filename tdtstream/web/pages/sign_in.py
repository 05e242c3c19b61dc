"""Signing in with the desk's token, and signing out."""

from fastapi import APIRouter, Request
from fastapi.responses import Response

from tdtstream.web.pages.view import FormText, TheView, redirect
from tdtstream.web.sessions import COOKIE, SESSION_SECONDS

router = APIRouter()


@router.get("/sign-in")
def show_sign_in(view: TheView, back: str = "/") -> Response:
    return view.page("sign_in.html", back=back) if view.request.app.state.sessions else redirect(back)


@router.post("/sign-in")
def sign_in(view: TheView, token: FormText = "", back: FormText = "/") -> Response:
    sessions, response = view.request.app.state.sessions, redirect(back)
    if not (sessions and sessions.is_token(token)):
        return view.page("sign_in.html", 403, back=back, problem="that is not this desk's token")
    secure = view.request.headers.get("origin", str(view.request.base_url)).startswith("https:")
    response.set_cookie(COOKIE, sessions.begin(), SESSION_SECONDS, secure=secure, httponly=True)
    return response


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    if sessions := request.app.state.sessions:
        sessions.end(request.cookies.get(COOKIE, ""))
    response = redirect("/sign-in")
    response.delete_cookie(COOKIE)
    return response
