import pytest

from tdtstream.core.errors import BadInput
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.evaluation.corpus import Corpus
from tdtstream.evaluation.protocol import Conditions, tasks
from tdtstream.reading import Labelled

STORIES = [Story(str(n), f"title {n}", f"text {n}") for n in range(20)]


def labels(*positions, event="e", level="YES"):
    return [Labelled(str(n), event, level, line=n) for n in positions]


def only_task(given, events=None, **conditions):
    (task,), _ = tasks(Corpus.of(STORIES, given, events), Conditions(**conditions))
    return task


@pytest.mark.parametrize(("count", "examples"), [(None, "1357"), (1, "1"), (2, "13")])
def test_the_test_set_is_all_after_the_last_example(count, examples):
    task = only_task(labels(9, 7, 5, 3, 1), examples=count)
    assert task.event.examples == tuple(examples)
    assert task.tested.tolist() == list(range(int(examples[-1]) + 1, 20))
    assert task.tested[task.on_event].tolist() == [1, 3, 5, 7, 9][len(examples) :]


def test_brief_stories_train_but_are_not_tested():
    task = only_task(labels(2, 8) + labels(1, 5, level="BRIEF") + labels(0, 6, level="NO"), examples=2)
    assert task.event.examples == ("1", "2")
    assert task.tested.tolist() == [3, 4, *range(6, 20)]
    assert task.tested[task.on_event].tolist() == [8]


def test_late_examples_come_from_the_middle():
    assert only_task(labels(*range(10)), examples=2, registration="late").event.examples == ("5", "6")
    assert only_task(labels(*range(6)), registration="late").event.examples == tuple("1234")


def test_a_title_alone_keeps_the_test_set():
    task = only_task(labels(3, 8), examples=1, titles=True)
    assert [(story.title + story.text) for story in task.event.examples] == ["title 3"]
    assert task.start == 4


def test_a_pasted_example_starts_at_once_and_is_not_tested():
    task = only_task(labels(3, 8), [Event(id="e", examples=(STORIES[3],))])
    assert (task.start, task.tested[task.on_event].tolist()) == (0, [8])


def test_all_that_is_left_out_is_reported():
    given = labels(1, 2, 3, 4, 5, 77) + labels(6, 7, event="small") + labels(88, event="lost")
    _, notes = tasks(Corpus.of([*STORIES, STORIES[0]], given), Conditions())
    assert notes == [
        "stories left out as withdrawn or as repeats of an id: 1 ('0')",
        "labels that name an unknown story: 2 ('77' on line 77, '88' on line 88)",
        "events left out for too few stories (examples: 4, and one to find): 2 ('lost', 'small')",
    ]


def test_events_and_labels_that_do_not_meet_are_reported():
    events = [Event(id="e", examples=("1",)), Event(id="typo", examples=("2",))]
    found, notes = tasks(Corpus.of(STORIES, labels(1, 5) + labels(2, 6, event="f"), events), Conditions())
    assert len(found) == 2
    assert [note.split(": ")[1] for note in notes] == ["1 ('f')", "1 ('typo')"]


def test_nothing_to_test_names_the_cause():
    with pytest.raises(BadInput, match="unknown story: 5"):
        only_task(labels(*range(50, 55)))
    with pytest.raises(BadInput, match="no story has the id 'x'"):
        only_task(labels(1, 2), [Event(id="e", examples=("x",))])
