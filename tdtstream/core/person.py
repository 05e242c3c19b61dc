"""A person who uses the desk, and the roles that say what they may do."""

import re
from typing import Literal, get_args

import msgspec

from tdtstream.core.errors import BadInput

Role = Literal["viewer", "editor", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each role may do all that the roles before it may."""

_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w-]+(\.[\w-]+)*")
_LONGEST_ADDRESS = 254
_LONGEST_NAME = 100


class Person(msgspec.Struct, frozen=True):
    """`id` is never reused: an address that is removed and added again is another person.

    Someone who uses the desk with no account, on loopback or with the desk's token, has an empty `id` and `address`.
    """

    id: str
    address: str
    role: Role
    name: str = ""
    time_zone: str = ""
    """The zone that they chose. It is empty if their browser's applies."""

    @property
    def label(self) -> str:
        return self.name or self.address

    def has_role(self, role: Role) -> bool:
        """Whether their role is this one or a higher one."""
        return ROLES.index(self.role) >= ROLES.index(role)


def address_from(typed: str) -> str:
    """An e-mail address in lower case, as accounts are known by it. Raises BadInput."""
    address = typed.strip().lower()
    if len(address) > _LONGEST_ADDRESS or not _ADDRESS.fullmatch(address):
        raise BadInput(f"{typed[:_LONGEST_ADDRESS]!r} is not an e-mail address, such as name@example.org")
    return address


def name_from(typed: str) -> str:
    """A person's name on one line. Raises BadInput."""
    name = " ".join(typed.split())
    if len(name) > _LONGEST_NAME or re.search("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", name):
        raise BadInput(f"a name has at most {_LONGEST_NAME} characters, and no control characters")
    return name
