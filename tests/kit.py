"""Small pieces that the engine's tests build on."""

import numpy as np

from tdtstream.core.background import Background
from tdtstream.core.definition import Definition, Example
from tdtstream.core.event import Settings
from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector, Weighed
from tdtstream.scoring.model import SharedBackground, build_model

FIRE = {
    "id": "fire",
    "title": "Blaze at Selwick grain terminal",
    "text": "Fire broke out in a wheat silo at the Norrow grain terminal in Port Selwick. Crews closed the harbour.",
}
FOLLOW_UP = {
    "id": "follow-up",
    "title": "Selwick grain terminal still burning",
    "text": "Crews in Port Selwick fought the wheat silo fire at the Norrow terminal from the harbour all night.",
    "source": "Coast Courier",
}
UNRELATED = {
    "id": "chess",
    "title": "Teenager keeps chess title",
    "text": "A draw in the last round was enough.",
}


def filler(count, start=0):
    """Stories about nothing, each unlike the others."""
    rng = np.random.default_rng(start)
    return [
        {"id": f"filler-{start + i}", "text": " ".join(f"w{word}" for word in rng.integers(3_000, size=20))}
        for i in range(count)
    ]


def vector(*weights):
    """A unit vector whose i-th term has the i-th weight. Terms are spread out, as hashes are."""
    weights = np.array(weights, float)
    terms = np.flatnonzero(weights)
    unit = weights[terms] / (np.linalg.norm(weights) or 1)
    return Vector(((terms + 1) << 26).astype(np.uint32).tobytes(), unit.astype(np.float32).tobytes())


def background(*vectors):
    return SharedBackground(Background(4_000, list(range(1, len(vectors) + 1)), list(vectors)))


def model(profile, examples, shared, event_id="e", registered=4_000, not_negatives=(), **settings):
    definition = Definition(
        id=event_id,
        version=1,
        settings=Settings(**settings),
        analyser=profile.analyser.name,
        examples=tuple(Example(Story(f"example-{i}"), example) for i, example in enumerate(examples)),
        registered=registered,
    )
    return build_model(definition, shared, profile, not_negatives)


def weighed(profile, *vectors, seq=4_001):
    return [Weighed(Story(f"s{i}"), v, seq + i, profile.analyser.name) for i, v in enumerate(vectors)]
