"""Building an event's model on the background that is right for a point in the stream."""

from collections.abc import Sequence
from weakref import WeakValueDictionary

from msgspec.structs import replace

from tdtstream.core import cuts
from tdtstream.core.definition import Definition
from tdtstream.core.profile import Profile
from tdtstream.engine.backgrounds import load_background
from tdtstream.engine.weighing import Weigher
from tdtstream.scoring.model import Model, SharedBackground, anchor_of, build_model
from tdtstream.stores.base import Store


class ModelBuilder:
    """Loads each background once, and keeps it while any model uses it. Not safe for threads."""

    def __init__(self, store: Store, profile: Profile) -> None:
        self.store, self.profile, self._weigher = store, profile, Weigher(store, profile.analyser)
        self.not_negatives: dict[str, Sequence[int]] = {}
        """For an evaluation with clean backgrounds: by event, the seqs to keep out of its negatives."""
        self._backgrounds: WeakValueDictionary[int, SharedBackground] = WeakValueDictionary()

    def build(self, event: Definition, seq: int) -> Model:
        """The event's model once the stream has reached a seq."""
        background = self._background(anchor_of(event, self.profile), event.registered or 0, seq)
        return build_model(event, background, self.profile, self.not_negatives.get(event.id, ()))

    def latest(self, event: Definition, cut: int | None = None) -> Model:
        """The event's model now, or on the background at a `cut`. A draft is treated as if it were registered now."""
        seq = self.store.seq()
        if event.registered is None:
            event = replace(event, registered=seq)
        return (
            self.build(event, seq)
            if cut is None
            else build_model(event, self._background(cut, cut, cut), self.profile)
        )

    def has_moved(self, model: Model, seq: int) -> bool:
        """Whether the event has another background than its model's, once the stream has reached a seq."""
        return self._background(model.anchor, model.registered, seq) is not model.background

    def _background(self, anchor: int, registered: int, seq: int) -> SharedBackground:
        cut = cuts.cut_for(anchor, max(seq, registered))
        background = self._backgrounds.get(cut)
        if background is None:
            loaded = load_background(self._weigher, cut)
            background = self._backgrounds.get(loaded.cut)
            if background is None:
                background = SharedBackground(loaded)
            self._backgrounds[cut] = self._backgrounds[loaded.cut] = background
        return background

    def forget_substitutes(self) -> None:
        """Look again for each background that was missing from the store, and for which a near one stood in."""
        for cut, background in list(self._backgrounds.items()):
            if background.cut != cut:
                del self._backgrounds[cut]
