"""The `[breadth]` table of a profile: how users' verdicts move an event's threshold. See `scoring.breadth`."""

from typing import Annotated

import msgspec


class Breadth(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    prior: Annotated[float, msgspec.Meta(gt=0, le=2)] = 0.18
    """The standard deviation, over events, of the logarithm of the best threshold."""
    slope: Annotated[float, msgspec.Meta(gt=0, le=100)] = 7.0
    """How fast the odds of a YES rise with the logarithm of the score."""
    mistakes: Annotated[float, msgspec.Meta(gt=0, lt=0.5)] = 0.03
    """The share of verdicts that are assumed to be wrong."""
