"""The sentence of a story that best says what is new."""

from tdtstream.core.vectors import Weighed
from tdtstream.text.analyser import Analyser
from tdtstream.text.sentences import opening_sentences

LONGEST = 400


def telling_sentence(analyser: Analyser, weighed: Weighed) -> str:
    """The early sentence with the most of the story's weight, or else its headline."""
    story = weighed.story
    weights = dict(zip(weighed.vector.terms.tolist(), weighed.vector.weights.tolist(), strict=True))
    best, highest = story.headline, 0.0
    for place, sentence in enumerate(opening_sentences(story)[:6]):
        terms = set(analyser.terms(sentence, story))
        if len(terms) >= 4 and len(sentence) <= LONGEST and sentence != story.title:
            worth = sum(weights.get(term, 0) for term in terms) / (1 + place / 3)
            if worth > highest:
                best, highest = sentence, worth
    return best
