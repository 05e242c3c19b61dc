"""Choose the items that a briefing has room for, and lay them out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, tzinfo

from tdtstream.briefing.model import Briefing, BriefingItem, BriefingSection

_TOP = 3
_READ_AT_A_GLANCE = 6
"""A briefing of up to this many items needs no summary at its top."""


def without_repeats(items: Sequence[BriefingItem]) -> list[BriefingItem]:
    """Keep each story only under the event to which it is most relevant."""
    by_relevance = sorted(items, key=lambda item: (item.relevance, item.event_id))
    events = {item.story_id: item.event_id for item in by_relevance}
    return [item for item in items if events[item.story_id] == item.event_id]


def ranked(items: Sequence[BriefingItem]) -> list[BriefingItem]:
    """Sort items by priority, the highest first. Of two items with the same weight, the later comes first.

    Each event's best item comes before any event's second. After that, the weight of an event's nth item is
    divided by n, so a big event gets more room than a small one, but not all of it. An item with no weight
    comes last.
    """
    totals, places, priorities = Counter(item.event_id for item in items), Counter[str](), []
    for weight, item in sorted(_weighed(items), key=lambda pair: pair[0])[::-1]:
        place = places[item.event_id] = places[item.event_id] + 1
        priorities.append(((not weight, place > 1, -weight / place, -totals[item.event_id]), item))
    return [item for _, item in sorted(priorities, key=lambda pair: pair[0])]


def _weighed(items: Iterable[BriefingItem]) -> Iterator[tuple[float, BriefingItem]]:
    """Yield each item with its weight, in order of time.

    A changed fact weighs at least as much as the report that it outdates.
    """
    heaviest = defaultdict[tuple[str, str | None], float](float)
    for item in sorted(items, key=lambda item: (item.day, item.time, item.changes_a_fact)):
        key = item.event_id, item.development
        heaviest[key] = max(heaviest[key], item.weight)
        yield heaviest[key] if item.changes_a_fact and item.weight else item.weight, item


def laid_out(
    title: str,
    days: tuple[date, date],
    zone: tzinfo,
    shown: Sequence[BriefingItem],
    names: Mapping[str, str],
    totals: Mapping[str, int],
) -> Briefing:
    """Make a section for each event, in the order of `shown`. `totals` counts each event's news, shown or not."""
    by_event = defaultdict(list)
    for item in shown:
        by_event[item.event_id].append(item)
    sections = [
        BriefingSection(
            event_id,
            names[event_id],
            sorted(items, key=lambda item: (not item.weight, item.day, item.time)),
            max(totals[event_id] - len(items), 0),
        )
        for event_id, items in by_event.items()
    ]
    has_top = len(sections) > 1 and len(shown) > _READ_AT_A_GLANCE
    top = [ranked(items)[0] for items in by_event.values()][: _TOP * has_top]
    return Briefing(title, *days, str(zone), sections, len(totals) - len(sections), top)
