"""Both kinds of error in `copy_of`. No corpus labels its copies, so each kind is measured where it is certain."""

import random
import re
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from benchmarks.figures import Figure
from benchmarks.workload import Workload
from tdtstream.core.story import Story
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.stores.memory import MemoryStore

_TICKER = re.compile(r"<([A-Z.]+)>")
_FOOTER = " Copyright the publisher. All rights reserved. Sign up to get our newsletter."


def _edited(story: Story) -> Story:
    words = story.text.split()
    words[random.Random(story.id).randrange(len(words))] = "reportedly"
    return replace(story, text=" ".join(words))


_SYNDICATED: dict[str, Callable[[Story], Story]] = {
    "a decorated title": lambda story: replace(story, title=f"UPDATE 1: {story.title} | Daily Post"),
    "a footer added": lambda story: replace(story, text=story.text + _FOOTER),
    "a word changed": _edited,
    "the last tenth cut": lambda story: replace(story, text=story.text[: len(story.text) * 9 // 10]),
}


def measure(workload: Workload, small: bool) -> Iterator[Figure]:
    stories = workload.history + workload.timed
    originals = [story for story in workload.timed if len(story.text.split()) >= 50]
    for change, syndicate in _SYNDICATED.items():
        copies = [replace(syndicate(story), id=f"copy of {story.id}") for story in originals]
        found = _copies(workload, originals + copies)
        missed = sum(copy.id not in found for copy in copies)
        yield Figure(f"Copies missed, of {len(copies):,} with {change}", 100 * missed / len(copies), "%")

    found = _copies(workload, stories)
    company = {story.id: ticker[1] for story in stories if (ticker := _TICKER.search(story.title))}
    reports = [story.id for story in stories if story.id in company and " vs " in story.text]
    wrong = sum(company.get(found.get(report, ""), company[report]) != company[report] for report in reports)
    what = f"Earnings and dividend reports marked as a copy of another company's, of {len(reports):,}"
    yield Figure(what, wrong, "stories")
    yield Figure(f"Stories marked as copies, of {len(stories):,}", len(found), "stories")


def _copies(workload: Workload, stories: Sequence[Story]) -> dict[str, str]:
    weighed = Ingest(MemoryStore(), workload.profile.analyser).process(stories)
    return {story.story.id: story.copy_of for story in weighed if story and story.copy_of}
