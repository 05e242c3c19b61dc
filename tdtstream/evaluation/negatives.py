"""The score stage with other negatives than production would choose."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

from tdtstream.backgrounds import Background, load_background
from tdtstream.definition import Definition
from tdtstream.profile import Profile
from tdtstream.score import Score
from tdtstream.scoring.model import Model, SharedBackground, build_model
from tdtstream.stores.base import Store
from tdtstream.vectors import Weighed


class OwnNegatives(Score):
    """An event's negatives are the `preceding` stories of the `stream`, if given, less its `ignored` seqs."""

    def __init__(
        self,
        store: Store,
        profile: Profile,
        stream: Sequence[Weighed],
        preceding: int | None,
        ignored: Mapping[str, set[int]],
    ) -> None:
        super().__init__(store, profile)
        self._stream, self._preceding, self._ignored = stream, preceding, ignored
        self._load = cache(partial(load_background, store))

    def _build(self, definition: Definition, seq: int) -> Model:
        ignored = self._ignored.get(definition.id, set())
        if self._preceding is None:
            model = super()._build(definition, seq)
            if ignored.isdisjoint(model.background.seqs.tolist()):
                return model
            whole = self._load(model.background.cut)
        else:
            earlier = self._stream[: definition.registered][-self._preceding :]
            whole = Background(
                definition.registered or 0, [s.seq for s in earlier], [s.vector for s in earlier]
            )
        rows = [row for row, at in enumerate(whole.seqs) if at not in ignored]
        own = Background(whole.cut, [whole.seqs[row] for row in rows], [whole.vectors[row] for row in rows])
        return build_model(definition, SharedBackground(own), self.profile)
