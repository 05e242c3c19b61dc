"""Models with the paper's negatives in place of the shared backgrounds."""

from collections.abc import Sequence

from tdtstream.core.background import Background
from tdtstream.core.definition import Definition
from tdtstream.core.profile import Profile
from tdtstream.core.vectors import Weighed
from tdtstream.engine.score.models import ModelBuilder
from tdtstream.scoring.model import Model, SharedBackground, build_model
from tdtstream.stores.base import Store


class PrecedingNegatives(ModelBuilder):
    """An event's negatives are the last `count` stories of the `stream` before it was registered."""

    def __init__(self, store: Store, profile: Profile, stream: Sequence[Weighed], count: int) -> None:
        super().__init__(store, profile)
        self._stream, self._count = stream, count

    def build(self, definition: Definition, seq: int) -> Model:
        registered = definition.registered or 0
        earlier = self._stream[max(registered - self._count, 0) : registered]
        own = Background(registered, [story.seq for story in earlier], [story.vector for story in earlier])
        return build_model(
            definition, SharedBackground(own), self.profile, self.not_negatives.get(definition.id, ())
        )
