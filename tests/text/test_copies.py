import pytest

from tdtstream.core.story import Story
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.stores.memory import MemoryStore
from tdtstream.text.analyser import Analyser
from tests.kit import FIRE, FOLLOW_UP, filler

TITLE = "Second silo collapses at Norrow terminal"
DECORATED = [TITLE, f"{TITLE} - Coast Courier", f"BREAKING: {TITLE} | Gazette"]
ARTICLE = " ".join(story["text"] for story in filler(6))


def copy_of(*stories):
    return [story.copy_of for story in Ingest(MemoryStore(), Analyser()).process(stories)]


@pytest.mark.parametrize("text", ["", FIRE["text"], ARTICLE], ids=["no text", "short", "long"])
def test_one_story_under_three_decorated_titles(text):
    assert copy_of(*(Story(str(i), title, text) for i, title in enumerate(DECORATED))) == [None, "0", "0"]


def test_an_article_under_a_new_title_and_with_a_footer_is_a_copy():
    assert copy_of(Story("a", TITLE, ARTICLE), Story("b", "Port in peril", f"{ARTICLE} Read more")) == [
        None,
        "a",
    ]


def test_another_report_of_the_same_event_is_no_copy():
    assert copy_of(*(Story(s["id"], s["title"], s["text"]) for s in (FIRE, FOLLOW_UP))) == [None, None]


def test_a_template_filled_in_for_two_companies_is_no_copy():
    text = "Qtly div 10 cts vs 10 cts prior. Pay April 15. Record March 31."
    stories = Story("a", "NORROW CORP SETS PAYOUT", text), Story("b", "KESTREL CORP SETS PAYOUT", text)
    assert copy_of(*stories) == [None, None]


@pytest.mark.parametrize(
    "titles", [("Markets", "Markets"), ("Selwick: port closed by fire", "Thorle: port closed by strike")]
)
def test_titles_that_say_little_or_differ_are_no_copies(titles):
    assert copy_of(*(Story(str(i), title) for i, title in enumerate(titles))) == [None, None]


def test_a_correction_is_no_copy_of_itself():
    assert copy_of(Story("a", TITLE, ARTICLE), Story("a", TITLE, f"{ARTICLE} corrected")) == [None, None]
