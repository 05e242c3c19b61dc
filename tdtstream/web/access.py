"""Works out who sends a request: a person with an account, someone with the desk's token, or a stranger."""

from starlette.requests import Request
from starlette.responses import Response

from tdtstream.core.errors import Unavailable
from tdtstream.core.person import Person
from tdtstream.database.credentials import SESSION_SECONDS
from tdtstream.desk.desk import Desk
from tdtstream.web.sessions import COOKIE, TokenSessions

LOCAL_USER = Person("", "", "admin", "Local user")
TOKEN_USER = Person("", "", "admin", "Shared token")


class Access:
    """Safe for threads. Any call may raise Unavailable."""

    def __init__(self, desk: Desk, token: str | None) -> None:
        self._desk = desk
        self.token_sessions = TokenSessions(token, desk.backend.documents) if token else None
        self._has_accounts: bool | None = None

    def has_accounts(self) -> bool:
        """Whether an account has ever been made. While the database is down, its last answer holds."""
        if not self._has_accounts and self._desk.backend.database.named:
            try:
                self._has_accounts = self._desk.people.ever_any() or bool(self._has_accounts)
            except Unavailable:
                if self._has_accounts is None:
                    raise
        return bool(self._has_accounts)

    def is_open(self) -> bool:
        """Whether the desk is for one person on loopback, who need not sign in."""
        return not (self.token_sessions or self.has_accounts())

    def identify(self, request: Request) -> Person | None:
        """The sender, with the role that they have now. None for a stranger."""
        if self.is_open():
            return LOCAL_USER
        shared, credentials = self.token_sessions, self._desk.credentials
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            if shared and shared.is_token(token):
                return TOKEN_USER
            return credentials.holder("token", token) if self.has_accounts() else None
        if not (cookie := request.cookies.get(COOKIE)):
            return None
        return TOKEN_USER if shared and shared.live_id(cookie) else credentials.holder("session", cookie)

    def sign_in(self, request: Request, response: Response, person: Person) -> Response:
        """Begin a session for a person with an account, or for `TOKEN_USER`."""
        if self.token_sessions and not person.id:
            session = self.token_sessions.begin()
        else:
            session = self._desk.credentials.new_session(person)
        secure = request.headers.get("origin", str(request.base_url)).startswith("https:")
        response.set_cookie(COOKIE, session, SESSION_SECONDS, secure=secure, httponly=True)
        return response

    def sign_out(self, request: Request, response: Response) -> Response:
        if cookie := request.cookies.get(COOKIE):
            if self.token_sessions:
                self.token_sessions.end(cookie)
            self._desk.credentials.revoke("session", cookie)
        response.delete_cookie(COOKIE)
        return response
