"""Signing in by OpenID Connect. The provider proves an address, and the desk's account for it gives the role."""

import logging
from typing import Any, NamedTuple

from fastapi import APIRouter, FastAPI
from fastapi.responses import Response
from starlette.concurrency import run_in_threadpool
from starlette.middleware.sessions import SessionMiddleware

from tdtstream.core.errors import NotFound
from tdtstream.web.access import Access
from tdtstream.web.dependencies import TheAccess
from tdtstream.web.pages.sign_in import sign_in_page
from tdtstream.web.pages.view import TheView, View, redirect
from tdtstream.web.roles import PUBLIC

PATH = "/sign-in/oidc"
_FLOW_SECONDS = 15 * 60
_LONGEST_BACK = 500

router = APIRouter(prefix=PATH, dependencies=PUBLIC)
log = logging.getLogger("tdtstream.desk")


class Provider(NamedTuple):
    issuer: str
    client_id: str
    client_secret: str


def install(app: FastAPI, provider: Provider, desk_url: str) -> None:
    """Authlib keeps a sign-in's state, nonce and PKCE verifier in a signed cookie, so any desk can finish it."""
    from authlib.integrations.starlette_client import OAuth  # slow to load, and seldom needed

    app.state.oidc = OAuth().register(
        "provider",
        client_id=provider.client_id,
        client_secret=provider.client_secret,
        server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256", "timeout": 10},
    )
    app.add_middleware(
        SessionMiddleware,
        secret_key=provider.client_secret,
        session_cookie="tdtstream_oidc",
        max_age=_FLOW_SECONDS,
        path=PATH,
        https_only=desk_url.startswith("https:"),
    )


@router.get("")
async def go_to_provider(view: TheView, back: str = "/") -> Response:
    request, client = view.request, _client(view)
    request.session["back"] = back if len(back) <= _LONGEST_BACK else "/"
    try:
        response: Response = await client.authorize_redirect(request, request.url_for("return_from_provider"))
    except Exception as error:
        return await _failed(view, back, error, 502)
    return response


@router.get("/callback")
async def return_from_provider(view: TheView, access: TheAccess) -> Response:
    client = _client(view)
    back = view.request.session.pop("back", "/")
    try:
        token = await client.authorize_access_token(view.request)
        claims = dict(token["userinfo"])  # those of the ID token, which Authlib has validated
        if "email" not in claims:
            claims |= await client.userinfo(token=token)
    except Exception as error:
        return await _failed(view, back, error, 403)
    return await run_in_threadpool(_sign_in, view, access, claims, back)


def _client(view: View) -> Any:
    if not view.request.app.state.oidc:
        raise NotFound("this desk has no OpenID Connect provider")
    return view.request.app.state.oidc


async def _failed(view: View, back: str, error: Exception, status: int) -> Response:
    """The cause goes to the log alone, because a link to this page could put any text into it."""
    log.warning("signing in by OpenID Connect failed: %.300r", error)
    problem = "signing in with the provider did not work. Try again; the desk's log has the cause"
    return await run_in_threadpool(sign_in_page, view, back, status, problem=problem)


def _sign_in(view: View, access: Access, claims: dict[str, Any], back: str) -> Response:
    address, people = str(claims.get("email") or ""), view.desk.people
    if not address or claims.get("email_verified", True) not in (True, "true"):
        problem = "the provider gave no verified e-mail address for you"
    elif (person := people.find(address)) is None:
        problem = f"there is no account for {address}: ask an admin to add you"
    elif not people.link(person, claims["iss"], claims["sub"]):
        problem = (
            f"the account {address} belongs to another user of the provider: ask an admin to invite you again"
        )
    else:
        return access.sign_in(view.request, redirect(back), person)
    return sign_in_page(view, back, 403, problem=problem)
