"""The desk's operations on a watch: preview, learning from a No, and deciding again."""

from contextlib import closing
from itertools import product

import pytest

from tdtstream.backends.standalone import Standalone
from tdtstream.core.errors import BadInput
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.core.query.parser import parse
from tdtstream.core.query.tree import And
from tdtstream.core.story import Story
from tdtstream.desk import exclusions, redecision
from tdtstream.desk.desk import Desk
from tdtstream.desk.preview import preview

TITLES = {
    "phone": "Apple shows a phone as prices rise",
    "shares": "Apple shares climb as prices rise",
    "court": "Apple loses in court",
    "frost": "Frost hits apple orchards as prices rise",
    "pickers": "Apple orchard seeks pickers",
    "cider": "Cider from an old apple orchard",
    "pears": "Pear orchards thrive",
}


def test_a_no_leads_to_an_exclusion_that_keeps_the_watch_a_watch(tmp_path):
    with closing(Standalone(tmp_path / "desk.db", load_profile())) as backend:
        desk, watch = Desk(backend), Event(id="apple", query="Apple OR iPhone")
        backend.warm([Story(story_id, title) for story_id, title in TITLES.items()])
        forecast = preview(desk, desk.registry.draft(watch))
        assert {(level.matches, level.alerts_a_day) for level in forecast.levels} == {(6, 6)}
        desk.register(watch)
        assert len(desk.backfill("apple")) == 6
        desk.judge("apple", "frost", False)
        event = desk.judge("apple", "pickers", False)
        assert desk.matches.totals("apple").standing == 4

        phrase, best, *others = exclusions.suggestions(desk, event, limit=24)
        assert (phrase.word[:13].lower(), phrase.rejected, phrase.others) == ("apple orchard", 2, 1)
        assert (best.word[:7], best.rejected, best.others) == ("orchard", 2, 1)
        assert "prices" in {each.word for each in others}
        event = desk.judge("apple", "phone", True)
        assert not {"apple", "prices"} & {each.word for each in exclusions.suggestions(desk, event, limit=24)}

        event = exclusions.accept(desk, "apple", "orchard")
        assert (event.is_watch, event.settings.query) == (True, "Apple OR iPhone -orchard")
        assert exclusions.suggestions(desk, event) == []
        assert [each["story_id"] for each in redecision.apply(desk, "apple").going] == ["cider"]
        with pytest.raises(BadInput, match="not a word"):
            exclusions.accept(desk, "apple", 'pie" OR "tart')


def test_an_exclusion_leaves_the_rest_of_the_query_as_it_was(tmp_path):
    with closing(Standalone(tmp_path / "desk.db", load_profile())) as backend:
        desk = Desk(backend)
        queries = ["trick or treat", '"dam" or "dike"', "dam OR dike"]
        for number, (query, word) in enumerate(product(queries, ["Apple Pay", "OR", "not", "NEAR", "U.S"])):
            event = desk.register(Event(id=f"watch-{number}", query=query))
            *rest, excluded = parse(exclusions.accept(desk, event.id, word).settings.query).parts
            assert (And(tuple(rest)) if rest[1:] else rest[0], excluded.part.typed) == (parse(query), word)
