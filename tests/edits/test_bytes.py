import codecs

import pytest

from ruchat.core.work import Scope
from ruchat.edits.patch import rewrite
from tests.support.edits import ADD, CALC, FIXED, SYNTAX, attempt, block, fence, refused
from tests.support.repos import MemoryFiles

SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "mixed": lambda text: text.replace("\n", "\r\n", 3).encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "latin-1": lambda text: f"# café\n{text}".encode("latin-1"),
    "utf-16": lambda text: codecs.BOM_UTF16_BE + text.replace("\n", "\r\n").encode("utf-16-be"),
    "odd breaks": lambda text: f"# a\u2028b\x0cc\n\x0c\n{text}".encode(),
    "no final newline": lambda text: text.rstrip().encode(),
}
REPLIES = [
    block("    return a - b", "    return a + b"),
    fence(ADD),
    "@@\n-    return a - b\n+    return a + b\n",
]


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize("reply", [*REPLIES, fence(FIXED, path="a.py")])
def test_a_file_stays_as_it_was_saved(saved, reply):
    assert attempt(reply, {"a.py": saved(CALC)}).changes == {"a.py": saved(FIXED)}


def test_new_lines_take_the_local_ending():
    reply = block("b", "b\nB") + block("d", "d\nD")
    assert attempt(reply, {"a.txt": b"a\nb\r\nc\nd"}).changes == {"a.txt": b"a\nb\r\nB\r\nc\nd\nD"}


@pytest.mark.parametrize(
    ("data", "new"),
    [
        (b"caf\xe9\nold\n", "€"),
        (b"# coding: latin-1\nold\n", "€"),
        (b"old\n", "\ud800"),
        (b"old\n", "\0"),
        (b"\0\nold\n", "x"),
    ],
)
def test_what_cannot_be_encoded_is_refused(data, new):
    assert refused(block("old", new), {"a.txt": data}).kind == "unencodable"


def rewritten(texts, files, planned=None):
    return rewrite(texts, MemoryFiles(files), Scope(files=tuple(planned or files)), SYNTAX)


def test_a_rewrite_keeps_the_bytes_of_unchanged_lines():
    data = codecs.BOM_UTF8 + b"a = 1\r\n\nb = 2\n\r\nc = 3"
    patch = rewritten({"a.py": "import os\n\na = 1\n\nb = 2\n\nc = 4\n"}, {"a.py": data})
    assert patch.changes == {"a.py": codecs.BOM_UTF8 + b"import os\r\n\r\na = 1\r\n\nb = 2\n\r\nc = 4"}


@pytest.mark.parametrize(
    ("texts", "kind"),
    [
        ({"a.py": "def ("}, "syntax"),
        ({"b.py": ADD}, "out_of_scope"),
        ({"../a.py": ADD}, "forbidden"),
        ({"a.py": CALC}, "unchanged"),
    ],
)
def test_a_rewrite_passes_the_same_guards(texts, kind):
    assert rewritten(texts, {"a.py": CALC}).kind == kind
