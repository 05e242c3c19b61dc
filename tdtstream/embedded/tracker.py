"""`Tracker`, the package's public class. It imports the desk and the database only when a call needs them."""

import logging
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal, cast

from msgspec.structs import asdict

from tdtstream.core.days import day_from, zone_from
from tdtstream.core.decision import Decision
from tdtstream.core.errors import BadInput
from tdtstream.core.event import Event, Settings
from tdtstream.core.lengths import BRIEFING_LENGTH
from tdtstream.core.profile import Profile
from tdtstream.core.story import Story
from tdtstream.embedded.journal import MAX_BYTES, Journal
from tdtstream.engine.rescore.backfill import since_from, until_from
from tdtstream.engine.timeline import current_synopses
from tdtstream.engine.tracker import BaseTracker, Row, SavedStages, Stories, plain
from tdtstream.reading import event_from
from tdtstream.scoring.moments import Moment, key_moments
from tdtstream.stores.memory import MemoryStore

if TYPE_CHECKING:
    from tdtstream.backends.base import Backend
    from tdtstream.desk.desk import Desk
    from tdtstream.embedded.backend import EmbeddedBackend

log = logging.getLogger("tdtstream")

Time = str | date | datetime | None
_JOURNAL = "matches"


class Tracker(BaseTracker):
    """Tracks events in memory, with the same stages that the workers run. Not safe for threads.

    Stories and events are dicts, in any form that an input file may have. Bad input raises `TdtError` and changes
    nothing. If your stories have unusual field names, map them with `fields`, such as {"title": "headline.main"}.

    A method that returns a list returns dicts, which `pandas.DataFrame` takes as rows. `matches`, `developments`,
    `timeline`, `briefing`, `search`, `preview`, `breaking`, `follow` and `redecide` run the desk's code. Each first
    files, in a temporary database, the stories and matches that have come since the last such call.
    """

    def update_event(self, event_id: str, /, **settings: Any) -> None:
        """Change some settings, such as `sensitivity=7` or `paused=True`. None restores a setting's default."""
        self._warn(self._pipeline.registry.update(event_id, _read_settings(event_id, settings)))

    def add_example(
        self, event_id: str, story: str | Mapping[str, Any] | Story, *, counter: bool = False
    ) -> None:
        """Add an example, or a counter-example. Give a whole story, or the id of a recent one."""
        stories = event_from({"id": event_id, "examples": [story]}, self._fields).examples
        self._warn(self._pipeline.registry.add_examples(event_id, stories, counter=counter))

    def remove_example(self, event_id: str, story_id: str) -> None:
        """Remove an example, a counter-example, or a story that the event has learned."""
        self._warn(self._pipeline.registry.remove_example(event_id, str(story_id)))

    def remove_event(self, event_id: str) -> None:
        """Stop tracking an event, and forget its matches."""
        super().remove_event(event_id)
        self._journal.note_removed(event_id)

    def matches(self, event_id: str = "", *, tag: str = "", standing: bool | None = None) -> list[Row]:
        """The matches of an event, of a tag's events or of all events, the earliest first.

        There is one for each event and story, with its verdict, correction or withdrawal. With `standing=True`, those
        that no longer count are left out.
        """
        from tdtstream.desk.records import current_match

        event_ids, matches = self._selected(event_id, tag), self._desk().matches
        found = (match for each in event_ids for match in matches.every(each))
        wanted = (match for match in found if standing in (None, match.standing))
        return [dict(current_match(match)) for match in sorted(wanted, key=lambda match: match.seq)]

    def developments(self, event_id: str = "", *, tag: str = "", since: Time = None) -> list[Row]:
        """The new developments of an event, of a tag's events or of all events, the earliest first."""
        from tdtstream.desk.records import news_item

        event_ids, matches = self._selected(event_id, tag), self._desk().matches
        openers = matches.news_openers(event_ids, since_from(since))
        return [plain(news_item(entry)) for entry in reversed(matches.entries_opened_by(openers))]

    def timeline(
        self,
        event: str | Stories,
        days: int = 20,
        sentences: int = 1,
        *,
        first: str | date | None = None,
        last: str | date | None = None,
        time_zone: str = "UTC",
    ) -> list[Row]:
        """The key moments, each with its `date`, `sentence`, `story_id`, `weight` and `rank`.

        Give an event's id, to use its examples and its standing matches, or give its stories.
        """
        scope = days, sentences, day_from(first), day_from(last), zone_from(time_zone)
        if isinstance(event, str):
            moments = self._desk().moments(self._pipeline.registry.get(event), *scope)
            return [
                plain({name: getattr(each, name) for name in Moment.__struct_fields__}) for each in moments
            ]
        synopses = current_synopses(
            chain(*self._batches(event)), self._pipeline.profile.analyser, datetime.now(UTC)
        )
        return [plain(moment) for moment in key_moments(synopses, *scope)]

    def briefing(
        self,
        event_id: str = "",
        *,
        tag: str = "",
        first: str | date | None = None,
        last: str | date | None = None,
        time_zone: str = "UTC",
        length: int = BRIEFING_LENGTH,
        format: Literal["rows", "markdown", "html"] = "rows",
    ) -> Any:
        """What mattered from the `first` day to the `last`, which by default are the wire's latest week.

        It returns a list with a row for each item or, in another `format`, the finished text.
        """
        from tdtstream.briefing.writing import as_html, as_markdown
        from tdtstream.desk.briefing import build_briefing
        from tdtstream.desk.selection import Selection

        if format not in ("rows", "markdown", "html"):
            raise BadInput(f"a briefing's format is rows, markdown or html, not {format!r}")
        start, end = (str(day_from(day) or "") for day in (first, last))
        briefing = build_briefing(self._desk(), Selection(event_id, tag), start, end, time_zone, length)
        if format != "rows":
            return (as_html if format == "html" else as_markdown)(briefing)
        return [{"event_name": each.name, **plain(item)} for each in briefing.events for item in each.items]

    def search(
        self,
        query: str = "",
        *,
        since: Time = None,
        until: Time = None,
        source: str | None = None,
        limit: int | None = None,
    ) -> list[Row]:
        """The retained stories that match a query in the language of watches, the newest first."""
        from tdtstream.desk.records import retained

        desk, rows = self._desk(), []
        found = desk.recent.search(str(query or ""), since_from(since), until_from(until), source)
        for each in retained(desk, desk.recent.whole(found[: _checked_limit(limit)]), found.query):
            fields = asdict(each)
            rows.append(plain(asdict(fields.pop("story")) | fields))
        return rows

    def preview(self, event: str | Mapping[str, Any] | Event, /, since: Time = None, **settings: Any) -> Row:
        """What an event would have matched among the retained stories. Nothing changes.

        Give a draft as for `add_event`, or an event's id, and any `settings` to try. `levels` has a row for each
        sensitivity, and `strongest` and `weakest` have a few of the matches.
        """
        from tdtstream.desk.preview import preview

        registry = self._pipeline.registry
        if isinstance(event, str):
            draft = registry.get(event)
        else:
            named = {"id": "draft", **event} if isinstance(event, Mapping) else event
            draft = registry.draft(event_from(named, self._fields))
        draft = registry.with_settings(draft, _read_settings(draft.id, settings))
        return plain(preview(self._desk(), draft, since_from(since)))

    def breaking(self, limit: int = 20) -> list[Row]:
        """The storylines that independent sources are reporting fastest, each with the fields of its headline."""
        from tdtstream.desk.breaking import Breaking

        _checked_limit(limit)
        rows = map(plain, Breaking(self._desk()).ranked(limit).storylines)
        return [row.pop("headline") | row for row in rows]

    def follow(self, storyline: str, name: str = "") -> str:
        """Make an event of a storyline and backfill it, unless an event already follows it. Return the event's id."""
        from tdtstream.desk.breaking import Breaking

        return Breaking(self._desk()).follow(storyline, name).event_id

    def redecide(self, event_id: str, since: Time = None, *, dry_run: bool = False) -> list[Row]:
        """Decide the retained stories again, with the event as it is now. Stories with a verdict are left alone.

        Return the decisions whose `change` is "added" or "removed". With `dry_run`, `matches` stays as it was.
        """
        from tdtstream.desk import redecision

        desk = self._desk()
        plan = redecision.plan(desk, desk.registry.get(event_id), since_from(since))
        if not dry_run:
            self._journal.note_discarded(event_id, [each["story_id"] for each in plan.going])
            desk.backend.announce(plan.coming[::-1])
        rows = [{"change": "added", **each} for each in plan.coming]
        rows += [{"change": "removed", **each} for each in plan.going]
        return sorted(rows, key=lambda row: cast(int, row["seq"]))

    def _use(self, store: MemoryStore, profile: Profile, saved: SavedStages) -> None:
        super()._use(store, profile, saved)
        self._journal = Journal()
        self._journal.restore(saved.get(_JOURNAL, {}))
        self._opened: tuple[EmbeddedBackend, Desk] | None = None

    def _saved_stages(self) -> SavedStages:
        return {**super()._saved_stages(), _JOURNAL: self._journal.records()}

    def _note(self, decisions: Sequence[Decision]) -> None:
        self._journal.note_decided(decisions)

    def _desk(self) -> "Desk":
        """Return a desk whose database is up to date."""
        from tdtstream.desk.desk import Desk
        from tdtstream.embedded.backend import EmbeddedBackend

        opened, self._opened = self._opened, None  # if filing is interrupted, the next call starts afresh
        if opened and opened[0].is_worn_out:
            opened[0].close()
            opened = None
        if opened is None:
            if self._journal.start:
                log.warning(
                    f"the oldest matches are forgotten: a tracker keeps {MAX_BYTES // 2**20} MiB of them"
                )
            backend = EmbeddedBackend(self._pipeline, self._journal)
            opened = backend, Desk(cast("Backend", backend))
        opened[0].file_news()
        self._opened = opened
        return opened[1]

    def _selected(self, event_id: str, tag: str) -> list[str]:
        from tdtstream.desk.selection import Selection

        desk, selection = self._desk(), Selection(event_id, tag)
        selection.title(desk)  # raises if there is no such event or tag
        return [*selection.events(desk)]


def _read_settings(event_id: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Read settings by the same rules as those of a new event."""
    if unknown := settings.keys() - set(Settings.__struct_fields__):
        raise BadInput(f"{min(unknown)!r} is not a setting: they are {', '.join(Settings.__struct_fields__)}")
    read = event_from({"id": event_id, "examples": ["any"], **settings})
    return {name: getattr(read, name) for name in settings}


def _checked_limit(limit: int | None) -> int | None:
    if limit is not None and limit < 1:
        raise BadInput("the limit must be at least 1")
    return limit
