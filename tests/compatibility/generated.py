"""A generated wire in an invented language, on which events have something to learn.

- `war` fills much of the wire with faint matches, so its threshold falls.
- `narrow` has only very close matches, so its threshold rises.
- `drifting` is set to `follow`, and takes up words that its examples lack.
- `rising` is two matches short of its first change of threshold when the release is upgraded.
"""

import random
from datetime import UTC, datetime, timedelta
from itertools import count, product

EVENTS = ("war", "narrow", "drifting", "rising")


def generated_wire():
    """`quiet` comes before the events are registered, and `lessons` before the upgrade.

    After the upgrade come the `probes`, one for each event, whose score or threshold shows what it has learned.
    The `later` stories go on teaching.
    """
    chance, numbers = random.Random(1), count(1)
    words = ["".join(parts) for parts in product("bdgkmprtvz", "aiou", "lnr", "dkpt", "ao")]
    chance.shuffle(words)
    common, fresh = words[:300], words[300:320]
    own = {name: words[320 + 20 * at : 340 + 20 * at] for at, name in enumerate(EVENTS)}

    def story(name, *subject):
        number = next(numbers)
        text = [*subject, *chance.sample(common, 30 - len(subject))]
        chance.shuffle(text)
        return {
            "id": f"{name}-{number}",
            "title": " ".join(text[:5]),
            "text": " ".join(text[5:]) + ".",
            "language": "en",
            "source": f"Outlet {number % 5}",
            "published": (datetime(2024, 3, 1, tzinfo=UTC) + timedelta(minutes=number)).isoformat(),
        }

    def on(name, shared, *more):
        return story(name, *chance.sample(own[name], shared), *more)

    quiet = [story("other") for _ in range(30)]
    examples = {name: [on(name, 16), on(name, 16)] for name in EVENTS}
    examples["narrow"] = [story("narrow", *own["narrow"][at::2] * 3) for at in (0, 1)]
    events = [{"id": name, "examples": examples[name], "follow": name == "drifting"} for name in EVENTS]
    lessons = []
    for turn in range(24):
        lessons += [on("war", 9)]
        lessons += [on("narrow", 20)] if turn < 14 else []
        lessons += [on("drifting", 16, *chance.sample(fresh, 12))] if turn % 8 == 0 else []
        lessons += [on("rising", 9)] if turn >= 14 else []
    probes = [on("war", 6), on("narrow", 6), story("drifting", *fresh), on("rising", 9)]
    later = [one for _ in range(4) for one in (on("rising", 9), on("war", 5), on("narrow", 12))]
    return {"quiet": quiet, "events": events, "lessons": lessons, "probes": probes, "later": later}
