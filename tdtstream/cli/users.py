"""`tdtstream users`: the desk's accounts."""

from typing import TYPE_CHECKING, Annotated

import typer

from tdtstream.cli.common import emit, say
from tdtstream.cli.desk import with_new_database
from tdtstream.cli.inputs import DeskUrlOption
from tdtstream.core.person import Person, Role, name_from

if TYPE_CHECKING:
    from tdtstream.database.base import Database

app = typer.Typer(help="Add and remove the people who use the desk.", no_args_is_help=True)

Address = Annotated[str, typer.Argument(metavar="ADDRESS", help="The person's e-mail address.")]
_DEFAULT_DESK = "http://127.0.0.1:8000"


@app.command()
@with_new_database
def add(
    database: "Database",
    address: Address,
    role: Annotated[Role, typer.Option(case_sensitive=False, help="What they may do.")],
    name: Annotated[str, typer.Option(help="The name that colleagues see.")] = "",
    desk_url: DeskUrlOption = "",
) -> None:
    """Make an account, and print the link on which its owner sets a password. An existing account gets this role."""
    from tdtstream.database.people import People

    people = People(database)
    if person := people.find(address):
        people.update(person, role=role, name=name_from(name) or person.name)
        say(f"{person.address} now has the role {role}")
    else:
        _invite(database, people.add(address, role, name), desk_url)
    _warn_of_no_admin(database)


@app.command()
@with_new_database
def invite(database: "Database", address: Address, desk_url: DeskUrlOption = "") -> None:
    """Print a new link on which a person sets their password, as when they have forgotten it."""
    from tdtstream.database.people import People

    _invite(database, People(database).require(address), desk_url)


@app.command()
@with_new_database
def token(
    database: "Database",
    address: Address,
    name: Annotated[str, typer.Option(help="What the token is for.")] = "Made on the command line",
) -> None:
    """Print a new API token, which has the person's role. It is not shown again."""
    from tdtstream.database.credentials import Credentials
    from tdtstream.database.people import People

    print(Credentials(database).new_token(People(database).require(address), name))


@app.command()
@with_new_database
def remove(database: "Database", address: Address) -> None:
    """Remove an account. Its sessions, tokens, streams and Atom addresses stop working at once."""
    from tdtstream.database.people import People

    people = People(database)
    people.remove(person := people.require(address))
    say(f"removed {person.address}")
    _warn_of_no_admin(database)


@app.command("list")
@with_new_database
def list_users(database: "Database") -> None:
    """Print the accounts, one JSON record a line."""
    from tdtstream.database.people import People

    emit(account.person for account in People(database).accounts())


def _invite(database: "Database", person: Person, desk_url: str) -> None:
    from tdtstream.database.credentials import INVITATION_DAYS, Credentials

    say(f"Send this link to {person.address}. It works once, within {INVITATION_DAYS} days.")
    desk = desk_url.strip().rstrip("/") or _DEFAULT_DESK
    print(f"{desk}/invitation/{Credentials(database).new_invitation(person)}")


def _warn_of_no_admin(database: "Database") -> None:
    from tdtstream.database.people import People

    if all(account.person.role != "admin" for account in People(database).accounts()):
        say(
            "warning: everyone must sign in, and nobody is an admin: run `tdtstream users add ADDRESS --role admin`"
        )
