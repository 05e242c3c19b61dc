"""The same job in a search engine: Lucene Monitor, with each event a stored query of its best terms."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.workload import Workload
from tdtstream.scoring.model import Model
from tdtstream.text.analyser import Analyser

QUERY_TERMS = 25
_HERE = Path(__file__).parent


def stories_a_second(workload: Workload, models: Sequence[Model], seconds: float) -> float:
    """Lucene is handed finished terms, so its time includes no stemming, and no decision is built."""
    analyser = Analyser.of(workload.profile.analyser)
    with tempfile.TemporaryDirectory() as name:
        queries, stories, jars = (Path(name, file) for file in ("queries", "stories", "jars"))
        queries.write_text("".join(_query(model) + "\n" for model in models))
        lines = (analyser.terms(f"{story.title} {story.text}", story) for story in workload.timed)
        stories.write_text("".join(" ".join(map(str, terms)) + "\n" for terms in lines))
        resolve = ["dependency:build-classpath", f"-Dmdep.outputFile={jars}"]
        subprocess.run(
            ["mvn", "--quiet", "--batch-mode", "--file", _HERE / "pom.xml", *resolve], check=True, stdout=2
        )
        java = ["java", "-cp", jars.read_text().strip(), str(_HERE / "Rival.java")]
        return float(
            subprocess.run([*java, queries, stories, str(seconds)], check=True, stdout=subprocess.PIPE).stdout
        )


def _query(model: Model) -> str:
    terms, weights = model.centroid.terms, model.centroid.weights
    return " ".join(f"{terms[at]}:{weights[at]}" for at in (-weights).argsort()[:QUERY_TERMS])
