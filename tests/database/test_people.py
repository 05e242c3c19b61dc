import pytest

from tdtstream.core.errors import BadInput, Conflict, NotFound, TooManyAttempts
from tdtstream.database import dumps
from tdtstream.database.credentials import Credentials
from tdtstream.database.passwords import FREE_ATTEMPTS, Passwords, hash_of
from tdtstream.database.people import People

DAY = 86_400
PASSWORD = "crème brûlée for two"


class Clock:
    now = 1e9

    def __call__(self):
        return self.now


@pytest.fixture(scope="module")
def hashed():
    return hash_of(PASSWORD)


def test_an_address_is_one_account_however_it_is_typed(database):
    people = People(database)
    person = people.add(" Editor@Example.ORG\n", "editor", " Night  desk ")
    assert (person.address, person.label) == ("editor@example.org", "Night desk")
    assert people.find("EDITOR@example.org ") == people.get(person.id) == person
    with pytest.raises(Conflict):
        people.add("editor@example.org", "admin")
    for typed in "editor", "a@b.org, c@d.org", "a@b.org\nBcc: c@d.org", "A <a@b.org>", "a\0@b.org":
        with pytest.raises(BadInput, match="not an e-mail address"):
            people.add(typed, "viewer")
        assert people.find(typed) is None


def test_a_removed_persons_secrets_do_not_return_with_their_address(database):
    people, credentials = People(database), Credentials(database)
    first = people.add("editor@example.org", "editor")
    token, session = credentials.new_token(first, "script"), credentials.new_session(first)
    people.set_role(first, "viewer")
    assert credentials.holder("token", token).role == credentials.holder("session", session).role == "viewer"
    assert credentials.holder("session", token) is None
    people.remove(first)
    assert (people.accounts(), people.ever_any()) == ([], True)
    people.add("editor@example.org", "admin")
    assert people.get(first.id) is credentials.holder("token", token) is None
    assert credentials.holder("session", session) is None


def test_the_last_admin_who_has_signed_in_cannot_step_down(database):
    people = People(database)
    first, second = people.add("a@example.org", "admin"), people.add("b@example.org", "admin")
    people.note_sign_in(first)
    with pytest.raises(Conflict, match="no admin"):
        people.remove(first, by=first)
    people.note_sign_in(second)
    people.set_role(second, "editor", by=first)
    with pytest.raises(Conflict, match="no admin"):  # a request that was on its way
        people.set_role(first, "editor", by=second)


def test_an_invitation_works_once_and_expires(database, hashed):
    clock, person = Clock(), People(database).add("a@example.org", "viewer")
    credentials, passwords = Credentials(database, clock), Passwords(database, clock)
    replaced, expired = credentials.new_invitation(person), credentials.new_invitation(person)
    with pytest.raises(NotFound):
        passwords.invitee(replaced)
    clock.now += 7 * DAY + 1
    with pytest.raises(NotFound):
        passwords.invitee(expired)
    used, session = credentials.new_invitation(person), credentials.new_session(person)
    assert passwords.accept(used, hashed) == person
    assert credentials.holder("session", session) is None
    with pytest.raises(NotFound):
        passwords.accept(used, hashed)
    assert passwords.check("A@example.org", "cre\u0300me bru\u0302le\u0301e for two") == person


@pytest.mark.slow
def test_wrong_passwords_are_slowed_on_every_desk(open_database, hashed):
    clock, database = Clock(), open_database()
    person, here = People(database).add("a@example.org", "viewer"), Passwords(database, clock)
    here.set(person, hashed)
    for address in person.address, "nobody@example.org":
        assert not any(here.check(address, "a wrong guess") for _ in range(FREE_ATTEMPTS))
        with pytest.raises(TooManyAttempts, match="in 5 s"):
            Passwords(open_database(), clock).check(address.upper(), PASSWORD)
    clock.now += 5
    assert here.check(person.address, "a wrong guess") is None
    with pytest.raises(TooManyAttempts, match="in 10 s"):
        here.check(person.address, PASSWORD)
    clock.now += 10
    assert here.check(person.address, PASSWORD) == here.check(person.address, PASSWORD) == person


def test_no_secret_is_stored_and_an_old_copy_revives_none(database, hashed):
    people, credentials = People(database), Credentials(database)
    stays, goes = people.add("a@example.org", "admin"), people.add("b@example.org", "admin")
    Passwords(database).set(stays, hashed)
    tokens = [credentials.new_token(person, "script") for person in (stays, goes)]
    secrets = [*tokens, credentials.new_session(stays), credentials.new_invitation(goes), PASSWORD]
    with database.snapshot():
        copy = list(dumps.export(database))
    assert not any(secret in repr(copy) for secret in secrets)
    credentials.revoke_token(goes, credentials.tokens(stays)[0].id)
    assert credentials.holder("token", tokens[0]) == stays
    credentials.revoke_token(stays, credentials.tokens(stays)[0].id)
    people.remove(goes)
    for rows in copy:
        dumps.load(database, rows, replace=False)
    assert [credentials.holder("token", token) for token in tokens] == [None, None]
