"""The failures that a user can mend. Each message is one line that names the cause."""


class TdtError(Exception):
    """Base of them all. The commands print these without a traceback."""


class BadInput(TdtError, ValueError):
    """A story, an event, a label, a profile or a setting cannot be used."""


class NotFound(TdtError, LookupError):
    """No event or retained story has this id."""


class Conflict(TdtError):
    """Someone else changed the event first."""


class Incompatible(TdtError):
    """Stored data comes from a newer release, or from another analyser."""


class Unavailable(TdtError):
    """A server cannot be reached, or cannot do the work now."""


class Emptied(TdtError):
    """The store has lost its contents."""


def require_format(what: str, found: int, known: int) -> None:
    """Refuse a format that only a later release can read."""
    if found > known:
        raise Incompatible(
            f"{what} has format {found}, and this release reads up to {known}: upgrade tdtstream"
        )
