"""Identifiers and prose, reduced to words that can be compared."""

import re
from functools import lru_cache

from ruchat.core.text import regex

IDENTIFIER = regex(r"[^\W\d]\w*")
_PART = regex(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_ENDINGS = regex(r"(?<=...)(?:ations?|ings?|ions?|ers?|ors?|ies|ied|ed|es|ly|(?<!s)s)$")
_FILLER = regex(
    "an?|and|are|as|at|be|been|but|by|can|could|do|does|doesn|don|for|from|has|have|how|if|in|into|is|isn|it"
    "|its|me|my|no|not|of|on|or|our|please|should|so|some|than|that|the|their|them|then|there|these|they|this"
    "|to|was|we|were|what|when|where|which|while|why|will|with|would|you|all|also|instead|now|only"
    "|fix(e[sd])?|makes?|bugs?|wrong|incorrect(ly)?|correct(ly)?|broken|works?|tests?|fail(s|ing|ures?|ed)?"
    "|pass(es|ing)?|code|function|method|returns?|self|def|assert"
)


@lru_cache(maxsize=65536)
def _stems(identifier: str) -> tuple[str, ...]:
    parts = (part.lower() for part in _PART.findall(identifier))
    return tuple(_stem(part) for part in parts if 1 < len(part) < 30 and not _FILLER.fullmatch(part))


def _stem(word: str) -> str:
    word = _ENDINGS.sub("", word)
    word = re.sub(r"(?<=...)(ate?|[eiy])$", "", word)
    return re.sub(r"(?<=..)(.)\1$", r"\1", word)


def words(text: str) -> set[str]:
    """`parseHeaders`, `parse_header` and "parsing the headers" all give the same words."""
    return {stem for identifier in identifiers(text) for stem in _stems(identifier)}


def phrase(text: str) -> str:
    """The words in order, so that one phrase can be looked for in another."""
    return " ".join(["", *(stem for name in IDENTIFIER.findall(text) for stem in _stems(name)), ""])


def identifiers(text: str) -> set[str]:
    return set(IDENTIFIER.findall(text))


def search_terms(text: str, *, with_filler: bool = True) -> list[str]:
    """Stems, with repeats, beside numbers and whole compound names."""
    terms: list[str] = []
    for name in re.findall(r"\w+", text):
        stems = _stems(name)
        is_compound = name.isdigit() or len(_PART.findall(name)) > 1
        terms += [*stems, name.lower()[:80]] if is_compound or (with_filler and not stems) else stems
    return terms


def spelt_out(name: str) -> str:
    """ "parse http header" for `parseHTTPHeader`."""
    return " ".join(_PART.findall(name)).lower()
