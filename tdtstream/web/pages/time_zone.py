"""The page on which a reader changes their time zone."""

from functools import cache
from urllib.parse import parse_qsl, urlencode
from zoneinfo import available_timezones

from fastapi import APIRouter
from fastapi.responses import Response

from tdtstream.core.days import zone_from
from tdtstream.desk.subscriptions import OwnAlerts
from tdtstream.web.dependencies import TheDesk, TheUser
from tdtstream.web.pages.view import FormText, TheView, redirect
from tdtstream.web.pages.visits import YEAR_SECONDS
from tdtstream.web.roles import VIEWER
from tdtstream.web.time_zones import CHOSEN_COOKIE, chosen_zone

router = APIRouter(dependencies=VIEWER)


@router.get("/time-zone")
def show_time_zones(view: TheView, back: str = "/") -> Response:
    return view.page("time_zone.html", names=_names(), chosen=chosen_zone(view.request), back=back)


@router.post("/time-zone")
def choose_time_zone(desk: TheDesk, user: TheUser, name: FormText = "", back: FormText = "/") -> Response:
    """With no name, the browser's zone applies again."""
    path, _, query = back.partition("?")
    kept = urlencode([pair for pair in parse_qsl(query) if pair[0] != "time_zone"])
    response = redirect(f"{path}?{kept}" if kept else path)
    if user.id:
        desk.people.update(user, time_zone=name and str(zone_from(name)))
        OwnAlerts(desk, user).replan()
    elif name:
        response.set_cookie(CHOSEN_COOKIE, str(zone_from(name)), YEAR_SECONDS, httponly=True)
    else:
        response.delete_cookie(CHOSEN_COOKIE)
    return response


@cache
def _names() -> list[str]:
    return ["UTC", *sorted(name for name in available_timezones() if "/" in name and "Etc/" not in name)]
