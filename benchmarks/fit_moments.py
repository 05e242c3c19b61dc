"""`python -m benchmarks.fit_moments`: key moments on each event, with constants chosen on the other events."""

import argparse
from itertools import product
from pathlib import Path

import msgspec

from benchmarks.accuracy import read
from tdtstream.core.profile import load_profile
from tdtstream.evaluation.corpus import Corpus
from tdtstream.evaluation.tables import Table, figure
from tdtstream.evaluation.timelines import Figures, Overlaps, SimpleRule, by_key_moments, overlaps, tokeniser
from tdtstream.reading.references import Reference, read_references
from tdtstream.scoring.moments import Constants
from tdtstream.text.analyser import Analyser
from tdtstream.text.synopsis import synopsis_of

GRID = [Constants(*values) for values in product((0, 0.5, 1, 2), (0, 0.25), (0.5, 1))]


def left_out(corpus: Corpus, references: list[Reference]) -> Table:
    """For each event, choose the constants with the best product of Date F1 and ROUGE-1 on the other events."""
    analyser = Analyser.of(load_profile().analyser)
    tokens = tokeniser(analyser, corpus.stories[0])
    scores: dict[str, dict[Constants, list[Overlaps]]] = {}
    baseline: dict[str, list[Overlaps]] = {}
    for event in dict.fromkeys(reference.event for reference in references):
        stories = [corpus.stories[at] for at in corpus.yes[event]]
        synopses, simple = [synopsis_of(story, analyser) for story in stories], SimpleRule(stories, analyser)
        own = [reference for reference in references if reference.event == event]
        baseline[event] = [overlaps(simple.timeline(each), each, tokens) for each in own]
        scores[event] = {
            constants: [overlaps(by_key_moments(synopses, each, constants), each, tokens) for each in own]
            for constants in GRID
        }

    def merit(constants: Constants, without: str) -> float:
        figures = Figures.of(
            each for event in scores if event != without for each in scores[event][constants]
        )
        return figures.date_f1 * figures.rouge_1

    tested = {event: scores[event][max(GRID, key=lambda each: merit(each, event))] for event in scores}
    for by_event in (tested, baseline):
        by_event["All"] = [each for own in by_event.values() for each in own]
    rows = []
    for event in tested:
        ours, theirs = (msgspec.structs.astuple(Figures.of(each[event])) for each in (tested, baseline))
        cells = (f"{figure(our)} ({figure(their)})" for our, their in zip(ours, theirs, strict=True))
        rows.append([event, str(len(tested[event])), *cells])
    header = ["Event", "References", "Date F1", "ROUGE-1", "ROUGE-2"]
    return Table("Key moments, each event left out of the fit (and the simple rule)", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fit_moments")
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds timelines/")
    folder = parser.parse_args().data / "timelines"
    print(left_out(read(folder), read_references(folder / "references.jsonl")))


if __name__ == "__main__":
    main()
