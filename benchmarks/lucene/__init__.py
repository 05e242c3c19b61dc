"""The same jobs in a search engine: Lucene Monitor, with each event or watch as a stored query.

Lucene is handed finished tokens, so its time includes no reading of text and no stemming, and it builds no decision.
"""

import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.workload import Workload
from tdtstream.core.query.parser import parse
from tdtstream.core.query.tree import And, Near, Not, Phrase, Query, phrases
from tdtstream.core.story import Story
from tdtstream.scoring.model import Model
from tdtstream.text.analyser import Analyser
from tdtstream.text.languages import Language, language
from tdtstream.text.search.tokens import Tokens, readings_of

QUERY_TERMS = 25
_HERE = Path(__file__).parent


def stories_a_second(workload: Workload, models: Sequence[Model], seconds: float) -> float:
    """Each event is a query of its best terms, and each match is scored."""
    analyser = Analyser.of(workload.profile.analyser)
    terms = (analyser.terms(f"{story.title} {story.text}", story) for story in workload.timed)
    stories = (" ".join(map(str, each)) for each in terms)
    return _run("scored", map(_weighted, models), stories, seconds)[0]


def watches(workload: Workload, typed: Sequence[str], seconds: float) -> tuple[float, float]:
    """Stories a second, and matches a story. Each story comes with the prefixes that it has, as further terms."""
    english, queries = language("en", "en"), list(map(parse, typed))
    tokens = {
        token for query in queries for each in phrases(query) for token in readings_of(each, english)[0]
    }

    def line(story: Story) -> str:
        own = Tokens(story, english)
        prefixes = {f"{token[:end]}*" for token in own.distinct for end in range(1, len(token) + 1)}
        return " ".join([own.for_database(), *sorted(prefixes & tokens)])

    return _run(
        "unscored", (_polish(query, english) for query in queries), map(line, workload.timed), seconds
    )


def _run(mode: str, queries: Iterable[str], stories: Iterable[str], seconds: float) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as name:
        files, jars = [Path(name, "queries"), Path(name, "stories")], Path(name, "jars")
        for file, lines in zip(files, (queries, stories), strict=True):
            file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        resolve = ["dependency:build-classpath", f"-Dmdep.outputFile={jars}"]
        subprocess.run(
            ["mvn", "--quiet", "--batch-mode", "--file", _HERE / "pom.xml", *resolve], check=True, stdout=2
        )
        java = ["java", "-cp", jars.read_text().strip(), str(_HERE / "Rival.java")]
        done = subprocess.run([*java, *files, str(seconds), mode], check=True, stdout=subprocess.PIPE)
        rate, matches = map(float, done.stdout.split())
        return rate, matches


def _weighted(model: Model) -> str:
    terms, weights = model.centroid.terms, model.centroid.weights
    best = (-weights).argsort()[:QUERY_TERMS]
    return f"OR {len(best)} " + " ".join(f"BOOST {weights[at]} PHRASE 1 {terms[at]}" for at in best)


def _polish(query: Query, its_language: Language) -> str:
    """A query in the prefix notation that Rival.java reads."""
    if isinstance(query, Phrase):
        return f"PHRASE {len(query.words)} {' '.join(readings_of(query, its_language)[0])}"
    if isinstance(query, Not):
        return f"NOT {_polish(query.part, its_language)}"
    parts = " ".join(_polish(part, its_language) for part in query.parts)
    if isinstance(query, Near):
        return f"NEAR {query.distance} {parts}"
    return f"{'AND' if isinstance(query, And) else 'OR'} {len(query.parts)} {parts}"
