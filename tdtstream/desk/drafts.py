"""What editors do with a briefing to send. The pages and the API share it."""

import dataclasses
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from msgspec.structs import replace

from tdtstream.alerts.mailings import draft_flags
from tdtstream.alerts.suppression import EventStatus
from tdtstream.briefing import letterhead
from tdtstream.briefing.checking import Flag
from tdtstream.briefing.draft import MOST_ITEMS, OTHER_NEWS, Draft, DraftItem, Sending
from tdtstream.briefing.drafts import Drafts
from tdtstream.briefing.edition import Edition
from tdtstream.briefing.edits import Edits, applied, tidied, with_item
from tdtstream.briefing.model import BriefingItem, item_of
from tdtstream.core.addresses import is_web_address
from tdtstream.core.days import local_day, zone_from
from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.core.outlets import outlet_of
from tdtstream.core.person import Person
from tdtstream.core.vectors import when
from tdtstream.database import decisions
from tdtstream.database.drafts import ListMails
from tdtstream.database.mailing_lists import MailingLists
from tdtstream.database.story_state import story_states
from tdtstream.desk.briefing import build_briefing
from tdtstream.desk.desk import Desk
from tdtstream.desk.selection import Selection

_OFFERED = 15
_CLOCK_SLACK = timedelta(minutes=1)
_FURTHEST = timedelta(366)


class Offer(NamedTuple):
    """A story that an editor could add."""

    event_name: str
    report: BriefingItem


class Drafting:
    """One editor's work on drafts. A change raises Conflict if the draft is outdated, sent or discarded."""

    def __init__(self, desk: Desk, editor: Person) -> None:
        self._desk, self._database, self._by = desk, desk.backend.database, editor.label
        self.drafts, self.mails = Drafts(self._database), ListMails(self._database)
        self.lists = MailingLists(self._database)

    def start(self, selection: Selection, first: str, last: str, time_zone: str, length: int) -> Draft:
        """Make a draft of the automatic briefing."""
        if length > MOST_ITEMS:
            raise BadInput(f"a briefing to send holds up to {MOST_ITEMS} items, so choose a shorter length")
        briefing = build_briefing(self._desk, selection, first, last, time_zone, length)
        items = [
            DraftItem(event_name=section.name, report=self._with_seq(item), top=item in briefing.top)
            for section in briefing.events
            for item in section.items
        ]
        draft = Draft(
            id="",
            changed=datetime.now(UTC),
            changed_by="",
            title=f"Briefing: {briefing.title[:180]}" if selection.query else "News briefing",
            event=selection.event,
            tag=selection.tag,
            first_day=briefing.first_day,
            last_day=briefing.last_day,
            time_zone=briefing.time_zone,
            items=items,
        )
        return self.add(draft)

    def _with_seq(self, item: BriefingItem) -> BriefingItem:
        """Fill in a missing `seq` with the story's latest. A key moment from an event's example has none."""
        state = None if item.seq else story_states(self._database, [item.story_id]).get(item.story_id)
        return replace(item, seq=state.latest.seq) if state else item

    def add(self, draft: Draft) -> Draft:
        return self.drafts.add(draft, self._by)

    def save(self, draft: Draft) -> Draft:
        return self.drafts.save(replace(draft, problem=""), self._by)

    def flags(self, draft: Draft) -> dict[str, Flag]:
        """Flag the items whose stories have changed, by item id. A sent or discarded draft has no flags."""
        if not draft.is_open:
            return {}
        return draft_flags(
            self._database, draft, lambda event_id: EventStatus.of(self._desk.store.event(event_id))
        )

    def edited(self, draft: Draft, edits: Edits) -> Draft:
        """The draft with these changes, which are not saved."""
        flags = self.flags(draft) if any(item.reviewed for item in edits.items) else {}
        return applied(
            draft, tidied(edits), {key: flag.current for key, flag in flags.items() if flag.current}
        )

    # Adding items

    def with_story(self, draft: Draft, story_id: str, event_id: str = "") -> Draft:
        """Return the draft with an item for this story added. The draft is not saved.

        With no `event_id`, the item goes under an event that matched the story, if there is one.
        """
        if any(item.report.story_id == story_id for item in draft.items):
            raise BadInput("that story is already in the briefing")
        offer = self._offer(draft, story_id, event_id)
        item = DraftItem(event_name=offer.event_name, report=offer.report)
        if (flag := self.flags(replace(draft, state="draft", items=[item])).get(item.id)) and flag.taken_out:
            raise BadInput(f"that cannot be added: {flag.taken_out}")
        return with_item(draft, item)

    def offers(self, draft: Draft, query: str = "") -> list[Offer]:
        """The stories that a search finds or, with no query, the news that the draft lacks. Raises BadQuery."""
        had = {item.report.story_id for item in (*draft.items, *draft.dropped)}
        offered = [] if query.strip() else self._other_news(draft)
        for found in self._desk.recent.search(query)[:_OFFERED] if query.strip() else ():
            with suppress(NotFound):  # it was withdrawn just now
                offered.append(self._offer(draft, found.story.id))
        return [offer for offer in offered if offer.report.story_id not in had][:_OFFERED]

    def _other_news(self, draft: Draft) -> list[Offer]:
        """The weightiest news of the draft's events, from its first day until now."""
        days, length = (str(draft.first_day), ""), len(draft.items) + len(draft.dropped) + _OFFERED
        try:
            briefing = build_briefing(
                self._desk, Selection(draft.event, draft.tag), *days, draft.time_zone, length
            )
        except NotFound:  # the event or the tag has gone
            return []
        offered = [Offer(section.name, item) for section in briefing.events for item in section.items]
        return sorted(offered, key=lambda offer: -offer.report.weight)

    def _offer(self, draft: Draft, story_id: str, event_id: str = "") -> Offer:
        zone, matches = zone_from(draft.time_zone), self._desk.matches
        decided = decisions.by_story(self._database, [story_id]).get(story_id, ())
        present = {item.report.event_id for item in draft.items}
        matched = sorted(
            {each["event_id"] or "" for _, each in decided}, key=lambda one: (one not in present, one)
        )
        for candidate in [event_id] if event_id else filter(None, matched):
            event, match = (
                self._desk.store.event(candidate),
                matches.of_stories(candidate, [story_id]).get(story_id),
            )
            if event and match and (entry := matches.entries_with(candidate, [match]).get(story_id)):
                if entry.lead.story_id != story_id:
                    entry = dataclasses.replace(entry, lead=match, first=match, others=[])
                return Offer(event.name, item_of(entry, zone))
        name = self._desk.registry.get(event_id).name if event_id else OTHER_NEWS
        return Offer(name, self._unmatched_item(story_id, event_id, zone))

    def _unmatched_item(self, story_id: str, event_id: str, zone: tzinfo) -> BriefingItem:
        found = self._desk.story(story_id)
        story, time = found.story, when(found.story.published, found.arrived)
        return BriefingItem(
            event_id=event_id,
            development=None,
            time=time,
            day=local_day(time, zone),
            headline=story.headline,
            sentence="",
            story_id=story.id,
            seq=found.seq,
            source=story.source,
            url=story.url if is_web_address(story.url or "") else None,
            outlets=list(filter(None, [outlet_of(story.source, story.url)])),
        )

    # Sending

    def editions(self, draft: Draft) -> list[Edition]:
        """The editions that were sent or, for an open draft, the edition that would be sent now."""
        if draft.is_open:
            return [Edition.of(draft, self.flags(draft), letterhead.read(self._desk.backend.documents))]
        return [Edition.decode(packed) for packed in self.drafts.rows.editions(draft.id)]

    def edition(self, draft: Draft, number: int) -> Edition:
        if not 1 <= number <= len(editions := self.editions(draft)):
            raise NotFound(f"the briefing has no edition {number}")
        return editions[number - 1]

    def send(self, draft: Draft, list_id: str, at: datetime | None, desk_url: str) -> Draft:
        """Order the draft to be sent at a time, or now. `serve` or a notify worker then sends it."""
        now, mailing_list = datetime.now(UTC), self.lists.get(list_id)
        if at and not now - _CLOCK_SLACK <= at <= now + _FURTHEST:
            raise BadInput("the time to send it must be in the next 12 months")
        if not mailing_list.addresses:
            raise BadInput(f"nobody is on the list {mailing_list.name}")
        if self._desk.channels.listing().mail is None:
            raise Conflict("no mail server is set up: an admin must do that first")
        if any(flag.current for flag in self.flags(draft).values()):
            raise Conflict("a story in the briefing has been corrected: review its item first")
        if draft.is_open and self.editions(draft)[0].is_empty:
            raise Conflict("the briefing has nothing to send")
        order = Sending(
            list_id=list_id, list_name=mailing_list.name, at=at or now, by=self._by, desk_url=desk_url
        )
        return self.save(replace(draft, state="scheduled", sending=order))

    def unschedule(self, draft: Draft) -> Draft:
        return self.save(replace(draft, state="draft", sending=None))

    def discard(self, draft: Draft) -> None:
        self.save(replace(draft, state="discarded", sending=None))

    def retry(self, draft: Draft, address: str = "") -> None:
        self.mails.retry_failed(draft.id, datetime.now(UTC).timestamp(), address.strip().lower())
