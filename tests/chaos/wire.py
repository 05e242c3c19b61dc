"""The users of a run: a wire that publishes stories, and an editor who adds and removes events.

Each notes what was acknowledged, and repeats whatever was not.
"""

import random
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from msgspec.structs import replace

from tdtstream.cluster import Cluster
from tdtstream.core.definition import Definition
from tdtstream.core.errors import Emptied, NotFound, Unavailable
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.reading import read_stories
from tests.shared import SHARED

_PASSING_EVENTS = 3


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


def version(story):
    return story.id, story.content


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
    """Bursts of stories, among them repeats, corrections and retractions."""

    def __init__(self, settings, seed, stories, per_second):
        super().__init__(settings, seed)
        self._fresh = (replace(story, id=f"{story.id}/{lap}") for lap in count() for story in stories)
        self._per_second = per_second
        self.offered = []
        """Each story, from just before it was first sent."""

    def rest(self):
        return self.rng.uniform(0, 10 / self._per_second)

    def act(self):
        self.publish(self.rng.randint(1, 9))

    def publish(self, number):
        start = len(self.offered)
        for _ in range(number):
            self.offered.append(self._next())
        self.insist(lambda: self.cluster.publish(self.offered[start:]))

    def _next(self):
        chance = self.rng.random()
        if chance > 0.08 or not self.offered:
            return next(self._fresh)
        earlier = self.rng.choice(self.offered[-200:])
        if chance > 0.03 or earlier.withdrawn:
            return earlier
        if chance > 0.01:
            return replace(earlier, text=f"{earlier.text} Correction {len(self.offered)}.".strip())
        return Story(earlier.id, status="canceled")


@dataclass
class Life:
    """What an event's editor knows of it. Moments are counts of the stories offered so far."""

    definition: Definition
    added: int
    repeated: bool
    """An earlier try may have been in force for a while, unacknowledged."""
    scored_before_removal: dict[int, int] | None = None
    removed: int | None = None


class Editor(User):
    def __init__(self, settings, seed, wire, seconds):
        super().__init__(settings, seed)
        self._wire, self._seconds, self._passing = wire, seconds, []
        self.lives = []

    def rest(self):
        return self.rng.uniform(0, 2 * self._seconds)

    def act(self):
        self._passing.append(self.add())
        if len(self._passing) > _PASSING_EVENTS:
            self._remove(self._passing.pop(self.rng.randrange(len(self._passing))))

    def add(self):
        recent = [story for story in self._wire.offered[-100:] if len(story.title) > 20]
        event = Event(id=f"event-{len(self.lives)}", examples=tuple(self.rng.sample(recent, 2)))
        definition, repeated = self.insist(lambda: self.cluster.registry.add(event))
        self.lives.append(Life(definition, len(self._wire.offered), repeated))
        return self.lives[-1]

    def _remove(self, life):
        def scored():
            with self.cluster.topics() as topics:
                return topics.committed("score", "vectors")

        def remove():
            with suppress(NotFound):
                self.cluster.registry.remove(life.definition.id)

        life.scored_before_removal, _ = self.insist(scored)
        self.insist(remove)
        life.removed = len(self._wire.offered)
