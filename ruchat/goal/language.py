"""A goal that is not in English: telling that it is one, and mending a weak model's translation of it."""

from difflib import get_close_matches

from ruchat.code.words import IDENTIFIER, identifiers
from ruchat.core.text import regex
from ruchat.goal.facts import CODE_SHAPE, PASTED
from ruchat.goal.values import STRING, spaced

FEWEST_WORDS = 8  # a terse English goal has no small words either
ENGLISH_SHARE = 0.1
_CODE = regex(rf"`[^`\n]*`|{STRING}|\S*[_/\\(]\S*")
_WORD = regex(r"[\u2e80-\ud7ff]|[^\W\d]{2,}")  # Chinese and Japanese put no space between words
_ENGLISH = identifiers(
    "the and is it its to of for with that this these should must when not but be are from by at or if on"
    " can could will need needs just some only so after into than then there what which you your"
    " has have does instead expected want wrong gives returns please fix add make too all my we"
)


def prose_of(goal: str) -> str:
    return PASTED.sub("", goal).strip()


def is_foreign(goal: str) -> bool:
    found = [each.lower() for each in _WORD.findall(_CODE.sub(" ", spaced(prose_of(goal))))]
    return len(found) >= FEWEST_WORDS and sum(each in _ENGLISH for each in found) < ENGLISH_SHARE * len(found)


def with_names_of(goal: str, translation: str) -> str:
    """Puts back each identifier that the translation has bent, as `fitLocker` for `fitsLocker`."""
    known = identifiers(goal)
    lost = {each.lower(): each for each in known - identifiers(translation) if CODE_SHAPE.search(each)}

    def mended(word: str) -> str:
        alike = () if word in known else get_close_matches(word.lower(), lost, n=1, cutoff=0.85)
        return lost[alike[0]] if alike else word

    return IDENTIFIER.sub(lambda found: mended(found[0]), translation)
