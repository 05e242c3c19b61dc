"""Reading what the store retains."""

import numpy as np

from tdtstream.core.vectors import Vector
from tdtstream.stores.base import Entry
from tdtstream.text.analyser import TermCounts
from tdtstream.text.weighting import ltc


def vector_of(entry: Entry) -> Vector:
    """The story's vector, weighed by the counts at the moment that it arrived."""
    arrival = entry.arrival
    counts = TermCounts(np.frombuffer(arrival.terms, np.uint32), np.frombuffer(arrival.tf, np.float32))
    return ltc(counts, np.frombuffer(entry.df, np.uint32), entry.n, arrival.embedding, arrival.weighting)
