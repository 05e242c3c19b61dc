"""The users of a run: a wire that publishes stories, and an editor who adds and removes events and watches.

Each notes what was acknowledged, and repeats whatever was not.
"""

import random
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count

import msgspec
from msgspec.structs import replace

from tdtstream.cluster import Cluster
from tdtstream.cluster.shards import Sharding
from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput, Emptied, NotFound, Unavailable
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.reading import read_stories, story_from_bytes
from tests.shared import SHARED

_PASSING_EVENTS = 3
_NEVER = datetime(2099, 1, 1, tzinfo=UTC)


def corpus():
    """Real news, or generated stories where there is none."""
    if SHARED.is_dir():
        return list(read_stories(SHARED / "data" / "reuters" / "stories.jsonl.gz"))
    return generated(6_000)


def generated(stories):
    rng = random.Random(0)

    def story(number):
        subject = [f"subject{rng.randrange(40)}x{word}" for word in range(6)]
        words = [f"word{int(rng.paretovariate(0.4))}" for _ in range(40)]
        return Story(f"story-{number}", " ".join(subject), " ".join(words))

    return [story(number) for number in range(stories)]


def _tidied(story):
    """Without the markup and the spaces that ingest would take out, so that versions can be compared as they are."""
    while (read := story_from_bytes(msgspec.json.encode(story))) != story:
        story = read
    return story


class User(threading.Thread):
    """It acts again and again, except while someone holds `turn`."""

    def __init__(self, settings, seed):
        super().__init__(daemon=True)
        self.cluster, self.rng = Cluster(settings), random.Random(seed)
        self.turn, self.stopping = threading.Lock(), threading.Event()
        self.failure = None

    def run(self):
        try:
            while not self.stopping.wait(self.rest()):
                with self.turn:
                    self.act()
        except Exception as error:
            self.failure = error
            raise

    def insist(self, action):
        """Return its result, and whether it had to be repeated."""
        deadline, repeated = time.monotonic() + 300, False
        while True:
            try:
                return action(), repeated
            except (Unavailable, Emptied):
                if time.monotonic() > deadline:
                    raise
                repeated = True
                time.sleep(0.3)

    def stop(self):
        self.stopping.set()
        if self.is_alive():
            self.join()
        self.cluster.close()


class Wire(User):
    """Bursts of stories, among them embargoes, repeats, late versions, corrections and retractions."""

    def __init__(self, settings, seed, stories, per_second):
        super().__init__(settings, seed)
        self._fresh = (replace(story, id=f"{story.id}/{lap}") for lap in count() for story in stories)
        self._per_second = per_second
        self.subjects = []
        self.offered = []
        """Each story, from just before it was first sent."""

    def rest(self):
        return self.rng.uniform(0, 10 / self._per_second)

    def act(self):
        self.publish(self.rng.randint(1, 9))

    def publish(self, number):
        start = len(self.offered)
        for _ in range(number):
            self.offered.append(_tidied(self._next()))
        self.insist(lambda: self.cluster.publish(self.offered[start:]))

    def _next(self):
        chance = self.rng.random()
        if chance < 0.15 and self.offered:
            return self._revised(self.rng.choice(self.offered[-200:]))
        story = replace(next(self._fresh), version=self.rng.choice([None, 1]))
        if chance < 0.3 and self.subjects:
            subject = self.rng.choice(self.subjects)
            story = replace(story, title=f"{subject.title} ({story.id})", text=f"{subject.text} {story.text}")
            return replace(story, embargoed=self._embargo()) if chance < 0.19 else story
        return story

    def _embargo(self):
        return self.rng.choice([_NEVER, datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=8)])

    def _revised(self, earlier):
        """Any earlier version may be the one that is sent again or revised, as happens with several senders."""
        later = replace(earlier, version=earlier.version and len(self.offered))
        usable = replace(later, status="usable")
        return self.rng.choice(
            [
                earlier,
                usable,
                replace(usable, text=f"{earlier.text} Correction {len(self.offered)}.".strip()),
                replace(usable, title=f"Advisory {len(self.offered)}", text="Sent in error."),
                replace(usable, embargoed=self._embargo()),
                replace(usable, embargoed=None),
                replace(later, status="withheld"),
                replace(later, status="canceled"),
            ]
        )


@dataclass
class Life:
    """What an event's editor knows of it. Moments are counts of the stories offered so far."""

    definition: Definition
    added: int
    repeated: bool
    """An earlier try may have been in force for a while, unacknowledged."""
    passing: bool = False
    """It may be edited, judged and removed, and it follows its story."""
    scored_before_removal: dict[int, int] | None = None
    removed: int | None = None


class Editor(User):
    def __init__(self, settings, seed, wire, seconds):
        super().__init__(settings, seed)
        self._wire, self._seconds, self._passing = wire, seconds, []
        self.lives, self.edits = [], 0

    def rest(self):
        return self.rng.uniform(0, 2 * self._seconds)

    def act(self):
        self._passing.append(self.rng.choice([self.add, self.add, self.watch])(passing=True))
        self._edit(self.rng.choice(self._passing))
        if len(self._passing) > _PASSING_EVENTS:
            self._remove(self._passing.pop(self.rng.randrange(len(self._passing))))

    def add(self, passing=False):
        """The wire goes on to bring stories about it. Its example has an id of its own, so none can retract that."""
        name, recent = (
            f"event-{len(self.lives)}",
            [one for one in self._wire.offered[-100:] if len(one.text) > 150],
        )
        chosen = self.rng.choice(recent)
        example = Story(f"{name}-example", chosen.title[:80], chosen.text[-1_000:])
        event = Event(id=name, examples=(example,), follow=passing)
        definition, repeated = self.insist(lambda: self.cluster.registry.add(event))
        self.lives.append(Life(definition, len(self._wire.offered), repeated, passing))
        self._wire.subjects = [
            example.story
            for life in self.lives
            if life.removed is None
            for example in life.definition.examples
        ]
        return self.lives[-1]

    def watch(self, passing=False):
        """A watch on two words of the subjects that the wire keeps coming back to."""
        name, (first, second) = f"watch-{len(self.lives)}", self.rng.sample(self._subject_words(), 2)
        query = f'({first} OR "{second}") -"sent in error"'
        definition, repeated = self.insist(lambda: self.cluster.registry.add(Event(id=name, query=query)))
        self.lives.append(Life(definition, len(self._wire.offered), repeated, passing))
        return self.lives[-1]

    def _subject_words(self):
        text = " ".join(f"{subject.title} {subject.text}" for subject in self._wire.subjects)
        return sorted(set(re.findall(r"\b[a-z][a-z0-9]{6,}\b", text.lower())))

    def _edit(self, life):
        registry, name = self.cluster.registry, life.definition.id
        settings, yes = (
            {"sensitivity": self.rng.randint(3, 7), "note": f"edit {self.edits}"},
            self.rng.random() < 0.5,
        )
        life.definition, _ = self.insist(lambda: registry.update(name, settings))
        judged = self.rng.choice(self._wire.offered[-100:])
        with suppress(BadInput):  # it may be withdrawn
            life.definition, _ = self.insist(lambda: registry.feedback(name, judged, yes))
        self.edits += 1

    def _remove(self, life):
        def scored():
            with self.cluster.topics() as topics:
                return Sharding(self.cluster.documents, topics).progress().complete()

        def remove():
            with suppress(NotFound):
                self.cluster.registry.remove(life.definition.id)

        life.scored_before_removal, _ = self.insist(scored)
        self.insist(remove)
        life.removed = len(self._wire.offered)
