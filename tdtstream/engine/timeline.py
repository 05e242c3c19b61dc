"""Key moments straight from stories, for the callers that keep no digests: the command, `Tracker` and `evaluate`."""

from collections.abc import Iterable
from datetime import datetime

from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.story import Story
from tdtstream.stores.base import key
from tdtstream.stores.lifecycle import Lifecycle
from tdtstream.text.analyser import Analyser
from tdtstream.text.digest import Digest, digest_of
from tdtstream.text.language_detection import with_language


def current_digests(stories: Iterable[Story], settings: AnalyserSettings, now: datetime) -> list[Digest]:
    """A digest of each story's latest version, unless it is withdrawn or still under embargo."""
    analyser = Analyser.of(settings)
    lives: dict[str, Lifecycle] = {}
    digests: dict[str, Digest] = {}
    for story in stories:
        life, content = lives.get(story.id), key(story.content)
        if life and life.overtakes(story):
            continue
        lives[story.id] = life.changed(story, content, 0) if life else Lifecycle.begun(story, content, 0)
        if story.withdrawn or (story.embargoed and story.embargoed > now):
            digests.pop(story.id, None)
        else:
            digests[story.id] = digest_of(with_language(story, analyser.language), analyser)
    return list(digests.values())
