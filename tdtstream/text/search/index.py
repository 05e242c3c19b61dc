"""An index of queries, by which a story meets only the queries that it could match.

Each query is reduced to its *paths*: short lists of tokens, such that a story that matches has all the tokens of some
path. The paths are kept in a trie, and a story walks down only the branches whose tokens it has.
"""

from collections import Counter
from itertools import chain
from typing import Any

from tdtstream.core.query.tree import Not, Or, Phrase, Query
from tdtstream.text.languages import STOP, Language
from tdtstream.text.search.tokens import Tokens, language_token, readings

_LONGEST_PATH = 3
_MOST_PATHS = 16
"""The parts of an AND are multiplied out only up to this many paths. The other parts are left to the matcher."""
_TOKENS_CACHED = 200_000
_NAMES = ""
"""In a node of the trie, the key of the names of the queries that have a path which ends there."""

Path = tuple[str, ...]


class QueryIndex:
    """Holds queries by name. Not safe for threads.

    Stems differ between languages, so the first story in each language adds every query's paths in that language.
    """

    def __init__(self) -> None:
        self.queries: dict[str, Query] = {}
        self._languages: dict[str, Language] = {}
        self._root: dict[str, Any] = {}
        self._prefixes = _Prefixes()

    def add(self, name: str, query: Query) -> None:
        """Add a query under a name that is not in use."""
        self.queries[name] = query
        for language in self._languages.values():
            self._insert(name, language)

    def remove(self, name: str) -> None:
        query = self.queries.pop(name)
        for path in {path for language in self._languages.values() for path in _paths(query, language)}:
            nodes = [self._root]
            for token in path:
                nodes.append(nodes[-1][token])
            del nodes[-1][_NAMES][name]
            for node, token in zip(reversed(nodes), (_NAMES, *reversed(path)), strict=True):
                if not node[token]:
                    del node[token]
            self._prefixes.count(path, -1)

    def candidates(self, story: Tokens) -> set[str]:
        """The names of the queries that the story may match."""
        if story.language.code not in self._languages:
            self._languages[story.language.code] = story.language
            for name in self.queries:
                self._insert(name, story.language)
        tokens = story.distinct
        if self._prefixes.uses:
            tokens = tokens.union(chain.from_iterable(map(self._prefixes.__getitem__, tokens)))
        names, nodes = set[str](), [self._root]
        for node in nodes:
            if _NAMES in node:
                names.update(node[_NAMES])
                if len(node) == 1:
                    continue
            nodes += map(node.__getitem__, node.keys() & tokens)
        return names

    def _insert(self, name: str, language: Language) -> None:
        for path in _paths(self.queries[name], language):
            node = self._root
            for token in (*path, _NAMES):
                node = node.setdefault(token, {})
            if name not in node:
                node[name] = None
                self._prefixes.count(path, 1)


class _Prefixes(dict[str, tuple[str, ...]]):
    """A cache that gives, for a story's token, those of its prefixes that some path has."""

    def __init__(self) -> None:
        self.uses = Counter[str]()

    def count(self, path: Path, change: int) -> None:
        for prefix in (token for token in path if token[-1] == "*"):
            if prefix not in self.uses:
                self.clear()
            self.uses[prefix] += change
            if not self.uses[prefix]:
                del self.uses[prefix]

    def __missing__(self, token: str) -> tuple[str, ...]:
        if len(self) >= _TOKENS_CACHED:
            self.clear()
        prefixes = (f"{token[:length]}*" for length in range(1, len(token) + 1))
        self[token] = found = tuple(prefix for prefix in prefixes if prefix in self.uses)
        return found


def _paths(query: Query, language: Language) -> set[Path]:
    def commonness(token: str) -> tuple[bool, int, str]:
        """With no counts to go by, stop words and short tokens are taken to be the most common."""
        return token == language_token(language.code) or language.term(token) == STOP, -len(token), token

    def path(tokens: Path) -> Path:
        return tuple(sorted(set(tokens), key=commonness)[:_LONGEST_PATH]) if tokens[1:] else tokens

    def paths(part: Query) -> set[Path]:
        if isinstance(part, Phrase):
            return set(map(path, readings(language)[part]))
        if isinstance(part, Not):
            return {()}
        if isinstance(part, Or):
            return set().union(*map(paths, part.parts))
        factors = [each for each in map(paths, part.parts) if () not in each]
        factors.sort(key=lambda each: max(commonness(one[0]) for one in each))
        product, *others = factors or [{()}]
        for factor in others:
            if len(factor) == 1 or len(product) * len(factor) <= _MOST_PATHS:
                product = {path(first + second) for first in product for second in factor}
        return product

    return paths(query)
