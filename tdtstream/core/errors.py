"""The errors that a user can fix. Each message is one line that names the cause."""


class TdtError(Exception):
    """The base class. The commands print these errors without a traceback."""


class BadInput(TdtError, ValueError):
    """A story, an event, a label, a profile or a setting cannot be used."""


class NotFound(TdtError, LookupError):
    """An event, a story, a feed or a file does not exist."""


class Conflict(TdtError):
    """Someone else changed the event first."""


class TooManyAttempts(TdtError):
    """A password may not be tried again for some `seconds`."""

    def __init__(self, seconds: int) -> None:
        wait = f"{seconds} s" if seconds < 120 else f"{-(-seconds // 60)} minutes"
        super().__init__(f"too many wrong passwords: try again in {wait}")
        self.seconds = seconds


class Incompatible(TdtError):
    """Stored data comes from a newer release, or from another analyser."""


class Unavailable(TdtError):
    """A server cannot be reached, or cannot do the work now."""


class Emptied(TdtError):
    """The store has lost its contents."""


def require_format(what: str, found: int, known: int) -> None:
    """Raise Incompatible if stored data has a newer format than this release knows."""
    if found > known:
        raise Incompatible(
            f"{what} has format {found}, and this release reads up to {known}: upgrade tdtstream"
        )
