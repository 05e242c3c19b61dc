"""The objective that tuning optimises."""

import math
from dataclasses import dataclass

from tdtstream.core.errors import BadInput
from tdtstream.evaluation.measures import Counts, Numbers, mean_defined, ratio

NAMES = {"f1": "f1", "ctrk": "ctrk", "nist": "nist_cost"}


@dataclass(frozen=True)
class Objective:
    """A macro-averaged measure, or `cost`: false alarms plus `price` for each miss, per story tested."""

    measure: str
    price: float = 1.0

    @classmethod
    def parse(cls, text: str) -> "Objective":
        if measure := NAMES.get(text.strip().lower()):
            return cls(measure)
        try:
            price = float(text)
        except ValueError:
            price = math.nan
        if not 0 < price < math.inf:
            raise BadInput(
                f"the objective {text!r} is not f1, ctrk, nist, or the price of a miss in false alarms, "
                "such as 20 or 0.5"
            )
        return cls("cost", price)

    def value(self, counts: Counts) -> Numbers:
        if self.measure == "cost":
            return mean_defined(ratio(counts.false_alarms + self.price * counts.misses, counts.tested))
        return counts.macro(self.measure)

    def loss(self, counts: Counts) -> Numbers:
        """Lower is better."""
        return 1 - self.value(counts) if self.measure == "f1" else self.value(counts)


F1, CTRK, NIST = Objective("f1"), Objective("ctrk"), Objective("nist_cost")
