"""The API's routes for people."""

from typing import Annotated
from urllib.parse import unquote

import msgspec
from fastapi import Depends, Path, Request
from fastapi.responses import Response

from tdtstream.core.errors import BadInput
from tdtstream.core.person import Person, Role
from tdtstream.web.access import LOCAL_USER
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import Body, api_router, parse_body
from tdtstream.web.dependencies import TheDesk, TheUser, invitation_url
from tdtstream.web.roles import ADMIN, VIEWER

router = api_router(ADMIN)


class RoleChange(msgspec.Struct, forbid_unknown_fields=True):
    role: Role


class NewPerson(RoleChange):
    address: str
    name: str = ""


class Invited(msgspec.Struct):
    """`invitation` is the link on which the person sets a password. It is not shown again."""

    person: Person
    invitation: str


class PeopleList(msgspec.Struct):
    people: list[Person]


def _person(desk: TheDesk, address: Annotated[str, Path(description="Their e-mail address.")]) -> Person:
    return desk.people.require(unquote(address))


ThePerson = Annotated[Person, Depends(_person)]


@router.get("/me", dependencies=VIEWER, **described(Person))
def get_own_account(user: TheUser) -> Response:
    """Whose token this is, and their role."""
    return as_json(user)


@router.get("/people", **described(PeopleList))
def list_people(desk: TheDesk) -> Response:
    """Everyone who has an account."""
    return as_json(PeopleList([account.person for account in desk.people.accounts()]))


@router.post("/people", **described(Invited, NewPerson, 201))
def add_person(request: Request, desk: TheDesk, user: TheUser, body: Body) -> Response:
    """Make an account, and an invitation to it. An address that has an account gives 409."""
    given = parse_body(body, NewPerson)
    if user == LOCAL_USER and given.role != "admin":
        raise BadInput("the first account must be an admin's, since everyone signs in once it exists")
    person = desk.people.add(given.address, given.role, given.name)
    return as_json(Invited(person, invitation_url(request, desk, person)), 201)


@router.patch("/people/{address}", **described(Person, RoleChange))
def change_role(desk: TheDesk, user: TheUser, person: ThePerson, body: Body) -> Response:
    """Give a person another role, at once. A change that would leave no admin gives 409."""
    desk.people.set_role(person, parse_body(body, RoleChange).role, by=user)
    return as_json(desk.people.require(person.address))


@router.delete("/people/{address}", **described(status=204))
def remove_person(desk: TheDesk, user: TheUser, person: ThePerson) -> Response:
    """Remove an account, with its sessions, tokens and Atom addresses. The last admin's gives 409."""
    desk.people.remove(person, by=user)
    return Response(status_code=204)
