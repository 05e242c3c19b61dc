"""Key moments straight from stories, for the callers that keep no synopses: the command, `Tracker` and `evaluate`."""

from collections.abc import Iterable
from datetime import datetime

from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.story import Story
from tdtstream.stores.base import key
from tdtstream.stores.lifecycle import Lifecycle
from tdtstream.text.analyser import Analyser
from tdtstream.text.language_detection import with_language
from tdtstream.text.synopsis import Synopsis, synopsis_of


def current_synopses(stories: Iterable[Story], settings: AnalyserSettings, now: datetime) -> list[Synopsis]:
    """A synopsis of each story's latest version, unless it is withdrawn or still under embargo."""
    analyser = Analyser.of(settings)
    lives: dict[str, Lifecycle] = {}
    synopses: dict[str, Synopsis] = {}
    for story in stories:
        life, content = lives.get(story.id), key(story.content)
        if life and life.overtakes(story):
            continue
        lives[story.id] = life.changed(story, content, 0) if life else Lifecycle.begun(story, content, 0)
        if story.withdrawn or (story.embargoed and story.embargoed > now):
            synopses.pop(story.id, None)
        else:
            synopses[story.id] = synopsis_of(with_language(story, analyser.language), analyser)
    return list(synopses.values())
