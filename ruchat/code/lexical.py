"""How well each symbol's words match a description."""

import math
from collections import Counter
from collections.abc import Sequence, Set

from ruchat.code.catalog import Catalog, owner_of
from ruchat.code.languages import family_of
from ruchat.core.files import is_test_path
from ruchat.core.symbols import Symbol
from ruchat.core.words import words

_MAX_FILES = 30
_MAX_WORDS = 80
_IN_NAME, _IN_TEXT, _IN_PLACE = 1.0, 0.55, 0.4


def lexical_scores(
    catalog: Catalog, wanted: Set[str], paths: Sequence[str] = (), *, tests: bool = False
) -> dict[Symbol, float]:
    """The share of the description that a symbol matches, rare words counting most."""
    wanted = set(sorted(wanted, key=lambda word: (-len(word), word))[:_MAX_WORDS])
    if not paths:
        found = [p for p in catalog.search("words", wanted, ranked=True) if tests or not is_test_path(p)]
        # Prose matches prose so readily that documents would crowd out the code.
        paths = [p for p in found if family_of(p)][:_MAX_FILES] + [p for p in found if not family_of(p)][:5]
    symbols = [symbol for path in paths for symbol in catalog.symbols(path) if tests or not symbol.is_test]
    matched = {symbol: _strengths(catalog, symbol, wanted) for symbol in symbols}
    spread = Counter(word for strengths in matched.values() for word in strengths)
    rarity = {word: math.log(1 + len(symbols) / count) for word, count in spread.items()}
    total = sum(rarity.values()) + 0.3 * len(wanted - rarity.keys())
    return {
        symbol: sum(rarity[word] * strength for word, strength in sorted(strengths.items())) / total
        for symbol, strengths in matched.items()
        if strengths
    }


def _strengths(catalog: Catalog, symbol: Symbol, wanted: Set[str]) -> dict[str, float]:
    end = max(symbol.body - 1, symbol.start) if symbol.kind == "class" else symbol.end
    text = words("".join(catalog.lines(symbol.path)[symbol.start - 1 : end]))
    name = words(symbol.short_name) if symbol.kind != "lines" else set()
    place = words(f"{symbol.path.rpartition('.')[0]} {owner_of(symbol)}")
    # A long text holds many words by chance, and half a name is weaker than all of it.
    in_text = _IN_TEXT / (1 + len(text) / 150)
    in_name = _IN_TEXT + (_IN_NAME - _IN_TEXT) * len(name & wanted) / max(len(name), 1)
    strengths = dict.fromkeys(place & wanted, _IN_PLACE)
    strengths |= {word: in_text + strengths.get(word, 0) / 3 for word in text & wanted}
    return strengths | dict.fromkeys(name & wanted, in_name)
