import codecs
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from ruchat.agent.tools.healing import calls_in
from ruchat.core.chat import Reply, split_reasoning
from ruchat.core.work import Refusal
from tests.support.edits import ADD, CALC, FIXED, attempt, block, fence, place

ENDINGS = st.sampled_from(["\n", "\r\n"])
FILLER = st.lists(st.tuples(st.text("ab \t\x0cé=`", max_size=6), ENDINGS).map("".join), max_size=8).map(
    "".join
)
COMMENTS = st.lists(st.tuples(st.sampled_from(["", "# é ", "#\x0c"]), ENDINGS).map("".join), max_size=6).map(
    "".join
)
ENCODINGS = st.sampled_from(
    [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (b"", "latin-1"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)


@given(FILLER, FILLER, ENDINGS, ENCODINGS, st.sampled_from(["", "tail"]), st.integers(0, 3), st.booleans())
def test_bytes_outside_a_quoted_edit_never_change(before, after, ending, encoding, tail, count, as_diff):
    def saved(middle):
        return encoding[0] + f"{before}{middle}{after}{tail}".encode(encoding[1])

    new = [f"new {number}" for number in range(count)]
    diff = "@@\n-target\n" + "".join(f"+{line}\n" for line in new)
    patch = attempt(diff if as_diff else block("target", "\n".join(new)), {"a.txt": saved(f"target{ending}")})
    assert patch.changes == {"a.txt": saved("".join(line + ending for line in new))}


@given(COMMENTS, COMMENTS, ENDINGS, ENCODINGS)
def test_bytes_outside_a_spliced_definition_never_change(before, after, ending, encoding):
    def saved(code):
        return encoding[0] + (before + code.replace("\n", ending) + after).encode(encoding[1])

    assert attempt(fence(ADD), {"a.py": saved(CALC)}).changes == {"a.py": saved(FIXED)}


FILES = {
    "calc.py": f"import os\n\n{CALC}\nclass A:\n    n = 1\n\n    def f(self):\n        pass\n",
    "a.js": "class A { f() {} }\nfunction add() {\n  return 1;\n}\nmodule.exports = { add };\n",
    "a.rs": "use a::b;\nimpl A {\n    fn f(&self) {}\n}\n",
    "a.md": "# A\n\n```\nx\n```\n",
    "secret.py": CALC,
}
PLANNED = ["calc.py", "a.js", "a.rs", "a.md", "new.py"]
DIFF = (
    "--- a/calc.py\n+++ b/calc.py\n@@ -3,2 +3,2 @@\n def add(a, b):\n-    return a - b\n+    return a + b\n"
)
SEEDS = [
    DIFF,
    DIFF.replace("b/calc", "b/new"),
    "--- /dev/null\n+++ b/new.py\n@@ -0,0 +1 @@\n+x = 1\n",
    json.dumps({"tool": "apply_patch", "diff": DIFF}),
    block("    return a - b", "    return a + b", "calc.py"),
    block("", "x = 1", "new.py"),
    fence(f"import re\n{ADD}class A:\n    m = 2\n    @x\n    def g(self):\n        return re\n"),
    *(fence(text.replace("1", "2").replace("f(", "g("), "", path) for path, text in FILES.items()),
]
PIECES = [
    "\n",
    "```",
    "```\n",
    "=======\n",
    "<<<<<<< SEARCH\n",
    ">>>>>>> REPLACE\n",
    "@@",
    "../",
    "/",
    "secret.py\n",
]
PIECES += ["\0", "\ud800", "\r", "\t", "    ", '"""', "{", "}", "</think>", "\\", "...", "#", "\x0c"]
FOCUSES = [
    None,
    "add",
    "A.f",
    place("a.md", 2, 99),
    place("calc.py", 1, 2),
    place("new.py", 1, 0, "x", "function"),
]


@st.composite
def mangled_replies(draw):
    reply = "".join(draw(st.lists(st.sampled_from(SEEDS), min_size=1, max_size=2)))
    for _ in range(draw(st.integers(0, 4))):
        at = draw(st.integers(0, len(reply)))
        piece = draw(st.sampled_from(PIECES) | st.text(max_size=2))
        reply = reply[:at] + piece + reply[at + draw(st.sampled_from([0, 1, 5, 20, 1000])) :]
    return reply


@settings(max_examples=400)
@given(mangled_replies(), st.sampled_from(FOCUSES), st.sampled_from(["", "remove add"]))
def test_no_reply_raises_or_leaves_the_scope(reply, focus, goal):
    result = attempt(reply, FILES, planned=PLANNED, focus=focus, goal=goal)
    if isinstance(result, Refusal):
        assert Refusal.model_validate_json(result.model_dump_json()).message
    else:
        assert result.changes
        assert set(result.changes) <= set(PLANNED)


HUNK_LINES = st.sampled_from(
    [
        *DIFF.split("\n"),
        "@@",
        "@@ -0,0 +9999999999999999999 @@",
        "@@ -1 +1 @@ def add",
        "\\ No newline at end of file",
        "diff --git a/calc.py b/new.py",
        "rename from calc.py",
        "rename to new.py",
        "+++ /dev/null",
        "-",
        "+",
        "",
    ]
)


@settings(max_examples=200)
@given(st.lists(HUNK_LINES | st.text("+- @\\a", max_size=5), max_size=20))
def test_any_diff_gives_a_patch_or_a_refusal(lines):
    result = attempt("\n".join(["--- a/calc.py", *lines]), FILES, planned=PLANNED)
    assert result.message if isinstance(result, Refusal) else set(result.changes) <= set(PLANNED)


@given(
    st.lists(
        st.sampled_from([*PIECES, '{"tool":', '"edit_file"', "<tool_call>", "[", "<think>"]), max_size=12
    )
)
def test_any_reply_gives_calls_or_none(pieces):
    reply = Reply(text=split_reasoning("".join(pieces).replace("\ud800", "") * 50).answer)
    assert all(isinstance(call.name, str) for call in calls_in(reply))
