"""A story's life, as the manual describes it. It shares no code with the product, so that each can check the other.

An arrival is a dict, as on a wire: `id`, and any of `title`, `text`, `status`, `embargoed` and `version`.
"""

from collections import defaultdict


def is_withdrawn(arrival):
    return arrival.get("status", "usable") != "usable"


def says(arrival):
    """What a reader would get of it. All withdrawals say the same."""
    if is_withdrawn(arrival):
        return "withdrawn"
    return arrival.get("title", ""), arrival.get("text", ""), arrival.get("embargoed")


class Lives:
    def __init__(self):
        self.latest = {}
        self._numbers = {}
        self.accepted = defaultdict(list)
        """By id, each version that was taken, as its kind and what it says."""

    def arrive(self, arrival):
        """What comes of it: `live`, `update`, `retraction`, or None if it is dropped."""
        name, number = arrival["id"], arrival.get("version")
        before, highest = self.latest.get(name), self._numbers.get(name)
        if number is not None and highest is not None:
            is_cancelled = before.get("status") == "canceled"
            if number < highest or (number == highest and is_cancelled):
                return None
        self.latest[name] = arrival
        if number is not None:
            self._numbers[name] = number
        if before and says(before) == says(arrival):
            return None
        kind = "retraction" if is_withdrawn(arrival) else "update" if before else "live"
        self.accepted[name].append((kind, says(arrival)))
        return kind
