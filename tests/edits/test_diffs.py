import json

import pytest

from tests.support.edits import ADD, CALC, FIXED, block, edited, fence, patched, refused
from tests.support.repos import git, make_repo, write

HUNK = " def add(a, b):\n-    return a - b\n+    return a + b\n"
DIFF = f"--- a/calc.py\n+++ b/calc.py\n@@ -1,2 +1,2 @@\n{HUNK}"


@pytest.mark.parametrize(
    "reply",
    [
        DIFF,
        DIFF.replace("-1,2 +1,2", "-40,9 +41,3"),
        DIFF.replace("-1,2 +1,2", "..."),
        DIFF.replace("a/", "").replace("b/", ""),
        DIFF.replace("a/calc.py", "calc.py.orig\t2020-01-01").replace("b/", ""),
        f"diff --git a/calc.py b/calc.py\nindex 12..34 100644\n{DIFF}",
        f"Here:\n\n{DIFF}\n- The sign was wrong.\nThat is all.",
        fence(DIFF, "diff"),
        fence(DIFF.replace(" def", "def"), ""),
        fence(HUNK, "diff", "calc.py"),
        f"*** Begin Patch\n*** Update File: calc.py\n@@\n{HUNK}*** End Patch",
        json.dumps({"tool": "apply_patch", "diff": DIFF}),
        json.dumps({"tool": "apply_patch", "diff": DIFF}).replace("\\n", "\n"),
        json.dumps({"tool": "apply_patch", "diff": block("a - b", "a + b", "calc.py")}),
        json.dumps({"name": "applyPatch", "arguments": {"path": "calc.py", "patch": f"@@\n{HUNK}"}}),
        json.dumps(
            {"tool_calls": [{"function": {"name": "apply-patch", "arguments": json.dumps({"input": DIFF})}}]}
        ),
        json.dumps([{"tool": "edit_file", "path": "calc.py", "old_string": "a - b", "new_string": "a + b"}]),
        json.dumps({"tool": "write_file", "args": {"path": "calc.py", "content": FIXED}}),
        json.dumps({"tool": "apply_patch", "diff": fence(ADD)}),
        "<tool_call>" + json.dumps({"name": "apply_patch", "arguments": {"diff": DIFF}}) + "</tool_call>",
        "I will patch it."
        + fence(json.dumps({"tool": "apply_patch", "diff": DIFF}, indent=2) + "\n", "json"),
        "I will patch it: " + json.dumps({"tool": "apply_patch", "diff": DIFF}),
    ],
)
def test_a_diff_or_tool_call_is_understood(reply):
    assert patched(reply, {"calc.py": CALC, "other.py": "x = 1\n"}) == {"calc.py": FIXED}


@pytest.mark.parametrize(
    "reply", ['{"tool": "read_file", "path": "calc.py"}', '{"tool": "apply_patch", "diff": "--']
)
def test_other_json_is_no_edit(reply):
    assert refused(reply, {"calc.py": CALC}).kind == "no_edit"


def test_what_git_writes_is_applied_exactly(tmp_path):
    long = "".join(f"line {number}\n" for number in range(30))
    before = {
        "é x.txt": "a\nb",
        "gone.txt": "bye\n",
        "old.txt": long,
        "a/b.md": "```\n-- x\n```\n",
        "m.txt": "m\n",
    }
    after = {
        "é x.txt": "a\nc\n",
        "new.txt": long.replace("line 3\n", "").replace("line 25", "LINE"),
        "a/b.md": "```\n++ y\n```\n",
        "empty.txt": "",
        "made.txt": "hello\n",
        "n.txt": "m\n",
    }
    root = make_repo(tmp_path, before)
    git(root, "rm", "-rq", ".")
    write(root, after)
    git(root, "add", "-A")
    diff = git(root, "diff", "--cached", "-M") + "\n"
    for reply in (diff, fence(diff, "diff")):
        assert patched(reply, before, planned=[*before, *after]) == dict.fromkeys(before) | after


def test_a_line_number_settles_a_tie_only_when_it_is_close():
    text = "same\n" + "other\n" * 20 + "same\n"
    assert edited("@@ -21 +21 @@\n-same\n+new\n", text, "a.txt") == text[:-5] + "new\n"
    assert refused("@@ -10 +10 @@\n-same\n+new\n", {"a.txt": text}).kind == "ambiguous"


def test_a_heading_settles_a_tie():
    text = "def a():\n    return 1\ndef b():\n    return 1\n"
    assert edited("@@ def b():\n-    return 1\n+    return 2\n", text) == text[:-2] + "2\n"


def test_a_new_file_never_overwrites_an_old_one():
    assert (
        refused("--- /dev/null\n+++ b/calc.py\n@@ -0,0 +1 @@\n+x = 1\n", {"calc.py": CALC}).kind == "no_match"
    )


def test_a_deleted_module_may_have_no_user_left():
    reply = "--- a/calc.py\n+++ /dev/null\n"
    assert refused(reply, {"calc.py": CALC, "app.py": "import calc\n"}, goal="fix add").kind == "undefined"
    assert patched(reply, {"calc.py": CALC}, goal="delete calc.py") == {"calc.py": None}


def test_both_ends_of_a_rename_must_be_planned():
    reply = "diff --git a/calc.py b/sums.py\nrename from calc.py\nrename to sums.py\n"
    assert patched(reply, {"calc.py": CALC}, planned=["calc.py", "sums.py"]) == {
        "calc.py": None,
        "sums.py": CALC,
    }
    for planned in (["calc.py"], ["sums.py"]):
        assert refused(reply, {"calc.py": CALC}, planned=planned).kind == "out_of_scope"
