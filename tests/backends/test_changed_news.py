"""What a person is told when a watch's stories differ, are copied, or are corrected."""

from contextlib import closing
from datetime import UTC, datetime

import pytest

from tdtstream.alerts.dispatcher import Dispatcher
from tdtstream.alerts.endpoints import Slack
from tdtstream.backends.standalone import Standalone
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.desk import removal
from tdtstream.desk.desk import Desk
from tdtstream.reading import story_from
from tests.alerts.receivers import Receiver
from tests.kit import filler

DETAILS = " ".join(f"detail{number}" for number in range(120))


class Reader:
    """Gets the major news of a watch on Norvex."""

    def __init__(self, backend, receiver, endpoint):
        self.desk, self.receiver, self.now = Desk(backend), receiver, datetime.now(UTC).timestamp()
        self.dispatcher = Dispatcher(backend.database, endpoint, clock=lambda: self.now)
        backend.publish([*map(story_from, filler(120))])
        self.desk.register(Event(id="norvex", query="Norvex"))

    def told(self, *stories):
        """The headlines that these stories cause to be sent."""
        before = len(self.receiver.texts)
        for story in stories:
            self.desk.backend.publish([story])
            self.now += 90
            while self.dispatcher.turn():
                pass
        return [text.splitlines()[0].partition(": ")[2] for text in self.receiver.texts[before:]]

    def standing(self):
        return {each.story_id for each in self.desk.matches.every("norvex") if each.standing}


@pytest.fixture
def reader(tmp_path):
    with closing(Receiver()) as receiver:
        endpoint = Slack(name="chat", url=receiver.url, send="major")
        with closing(Standalone(tmp_path / "desk.db", load_profile(), [endpoint])) as backend:
            reader = Reader(backend, receiver, endpoint)
            with closing(reader.dispatcher):
                yield reader


def accident(source, dead):
    text = f"An accident at the Norvex plant killed {dead} people, police said. {DETAILS}"
    return Story(source, f"Norvex accident: {dead} dead", text, source=source)


def test_each_piece_of_a_quiet_watchs_news_is_sent_though_all_have_its_name(reader):
    news = {
        "Norvex names a finance chief": "Norvex has named Maria Olsen as its chief financial officer.",
        "Norvex recalls baby monitors": "Norvex is recalling monitors because their batteries can overheat.",
        "Norvex files for bankruptcy": "Norvex filed for bankruptcy protection in Delaware, listing large debts.",
    }
    assert reader.told(*(Story(title, title, text) for title, text in news.items())) == [*news]


@pytest.mark.parametrize(
    "link", ["{}?CMP=share", "{}?source=rss", "https://www.google.com/url?sa=t&url={}&ct=ga"]
)
def test_another_summary_of_the_same_page_is_not_news(reader, link):
    url = "https://courier.example/2031/fire"
    first = Story(
        "a", "Norvex fire closes the high street", "Crews fought a blaze overnight.", None, "Courier", url
    )
    second = Story(
        "b", "Shops stay shut near Norvex", "A warehouse burned.", None, "Digest", link.format(url)
    )
    assert reader.told(first, second) == [first.title]


def test_a_toll_that_is_corrected_is_sent_whichever_outlet_came_first(reader):
    told = reader.told(accident("Post", 12), accident("Wire", 12), accident("Wire", 2))
    assert told == ["Norvex accident: 12 dead", "Norvex accident: 2 dead"]


def test_a_late_copy_does_not_bring_back_the_old_toll(reader):
    told = reader.told(accident("Wire", 12), accident("Wire", 2), accident("Post", 12))
    assert told == ["Norvex accident: 12 dead", "Norvex accident: 2 dead"]


def test_a_copy_that_is_rewritten_outlives_its_original(reader):
    rewritten = Story("Wire", "Norvex plant reopens", "Work has resumed at Norvex after an inspection.")
    reader.told(accident("Post", 12), accident("Wire", 12), Story("Post", status="canceled"), rewritten)
    assert reader.standing() == {"Wire"}


@pytest.mark.parametrize(
    ("title", "note"),
    [
        ("Norvex chief Jon Smith is not suspected of fraud", ""),
        ("CORRECTED-Norvex deputy Jon Smith is suspected of fraud", ""),
        (
            "Norvex deputy Jon Smith is suspected of fraud",
            " An earlier version of this story misstated his post.",
        ),
    ],
)
def test_a_correction_that_still_matches_reaches_those_who_were_told_once(reader, title, note):
    text = "Prosecutors are looking into the accounts of Norvex, which Jon Smith signed."
    first = Story("a", "Norvex chief Jon Smith is suspected of fraud", text)
    told = reader.told(first, Story("a", title, text + note), Story("a", title, f"{text} Shares fell.{note}"))
    assert told == [first.title, title]


@pytest.mark.parametrize(
    ("title", "note"),
    [
        ("Fire at Norvex plant, cause not yet known", ""),
        ("Fire at Norvex plant", " This story has been corrected to fix a photographer's name."),
    ],
)
def test_a_harmless_edit_interrupts_nobody(reader, title, note):
    first = Story("a", "Fire at Norvex plant", "Crews fought a blaze at the Norvex plant overnight.")
    assert reader.told(first, Story("a", title, first.text + note)) == [first.title]


def test_an_event_that_is_brought_back_loses_the_matches_that_were_corrected_away(reader):
    reader.told(Story("a", "Norvex chief arrested"), Story("b", "Norvex opens a warehouse"))
    reader.desk.remove("norvex")
    reader.told(Story("a", "Omegax chief arrested"), Story("b", "Norvex opens two warehouses"))
    removal.restore(reader.desk.backend, "norvex")
    assert reader.standing() == {"b"}
