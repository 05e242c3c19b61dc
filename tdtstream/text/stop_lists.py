"""Stop words for each language."""

from functools import lru_cache

import stop_words

from tdtstream.text.words import split

# Function words only. The stop-words package's English list also drops "fire", "state" and "million".
_ENGLISH = """
a about above across after again against ago all almost along already also although always am among an and
another any anyone anything are aren around as at be became because become been before behind being below
beside besides between beyond both but by can cannot could couldn did didn do does doesn doing don done down
during each either else enough even ever every few for from further get gets got had hadn has hasn have haven
having he her here hers herself him himself his how however if in into is isn it its itself just least less
ll many may me might more most much must my myself neither never next no nor not nothing now of off often on
once one only onto or other others our ours out over own per perhaps rather re said same say says several she
should shouldn since so some someone something still such than that the their theirs them themselves then
there these they this those though through throughout thus to together too toward towards under until up upon
us ve very via was wasn we well were weren what whatever when where whether which while who whom whose why
will with within without would wouldn yet you your yours yourself
"""


@lru_cache(maxsize=128)
def stop_list(code: str) -> frozenset[str]:
    """A language's stop words, case-folded. It is empty for a language that has no list."""
    listed = _ENGLISH if code == "en" else " ".join(stop_words.safe_get_stop_words(code))
    return frozenset(words[0] for words in map(split, listed.split()) if len(words) == 1)
