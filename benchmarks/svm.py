"""A rival: a linear SVM for each event, on the paper's vectors."""

from collections.abc import Iterator

import numpy as np
from sklearn.svm import LinearSVC

from tdtstream.core import cuts
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.evaluation.corpus import Corpus
from tdtstream.evaluation.measures import Flags, Numbers
from tdtstream.evaluation.protocol import Conditions, tasks
from tdtstream.scoring.matrix import Matrix
from tdtstream.stores.memory import MemoryStore
from tdtstream.text.analyser import Analyser


def scored(corpus: Corpus) -> Iterator[tuple[Flags, Numbers]]:
    """Each event's labels and scores. It learns the examples against the 2,000 stories before them."""
    weighed = Ingest(MemoryStore(), Analyser()).process(corpus.stories)
    rows = Matrix([story.vector for story in weighed if story]).by_row
    for task in tasks(corpus, Conditions())[0]:
        examples = [corpus.positions[story.id] for story in task.examples]
        training = np.union1d(np.arange(max(task.start - cuts.SIZE, 0), task.start), examples)
        svm = LinearSVC(class_weight="balanced", random_state=0).fit(
            rows[training], np.isin(training, examples)
        )
        yield task.on_event, svm.decision_function(rows[task.tested])
