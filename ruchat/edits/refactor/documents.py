"""Following a rename in a project's documents, wherever they surely mean the definition."""

import re
from collections.abc import Sequence

from ruchat.code.index import CodeIndex
from ruchat.code.words import words
from ruchat.core.intent import Rename
from ruchat.core.text import regex
from ruchat.goal.facts import CODE_SHAPE

_DOCUMENT = regex(r"\.(md|mdx|rst|adoc)$")
_RECORD = regex(
    r"(?i)(^|/)(change|history|news|release|migrat|upgrad)"
)  # which speaks of the old name rightly
_AS_CODE = (
    r"(?<![\w.])NAME(?=\()",
    r":py:\w+:`[~.\w]*?NAME(?=`)|:(?:func|class|meth|data|exc):`[~.\w]*?NAME(?=`)",
    r"::+ [\w.]*?NAME(?=\(|\s*$)",
    r"\bimport (?:\{ *)?(?:\w+, )*NAME(?=[,;]| *\}| as | from |\s*$)",
)
_IF_NO_WORD = (r"`[\w.]*?NAME(?=`)", r"\.NAME(?=\()")


def renamed_in_documents(index: CodeIndex, renames: Sequence[Rename]) -> dict[str, str]:
    """The new texts. A name that several definitions share is left alone."""
    texts: dict[str, str] = {}
    for rename in renames:
        old = rename.old.rpartition(".")[2]
        if len({each.label for each in index.find(old)}) != 1:
            continue
        forms = "|".join(_AS_CODE + _IF_NO_WORD * bool(CODE_SHAPE.search(old)))
        pattern = re.compile(forms.replace("NAME", rf"\b{re.escape(old)}\b"), re.M)
        for path in index.search("words", words(old)):
            text = texts.get(path, "") or index.text(path)
            if _DOCUMENT.search(path) and not _RECORD.search(path) and pattern.search(text):
                texts[path] = pattern.sub(lambda found: found[0].removesuffix(old) + rename.new, text)  # noqa: B023
    return texts
