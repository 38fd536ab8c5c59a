import pytest

from ruchat.core.errors import ForbiddenPathError
from ruchat.core.work import PatchLimits, Scope
from ruchat.edits.definitions import MAX_ADDITIONS
from ruchat.edits.draft import MAX_FILE_BYTES
from ruchat.edits.patch import MAX_REPLY_CHARACTERS, build_patch
from ruchat.edits.reply import MAX_COMMENT_RUN, MAX_EDITS
from tests.support.edits import ADD, CALC, FIXED, SYNTAX, block, edited, fence, patched, refused
from tests.support.repos import MemoryFiles

FORMS = [
    lambda path: block("a - b", "a + b", path),
    lambda path: fence(FIXED, path=path),
]


def as_diff(path):
    return f"--- {path}\n+++ {path}\n@@\n-    return a - b\n+    return a + b\n"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "written",
    [
        "### src/a.py",
        "**a.py**",
        "./src/a.py",
        "path/to/a.py",
        "a.py",
        "File: `a.py`",
        "src\\a.py",
        "1. __a.py__:",
    ],
)
def test_a_dressed_up_path_finds_the_one_planned_file(form, written):
    assert patched(form(written), {"src/a.py": CALC, "src/b.py": CALC}) == {"src/a.py": FIXED}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("path", ["my dir/é [1].py", "-a.py", "p/__init__.py", "it's.py"])
def test_unusual_names_work(form, path):
    assert patched(form(f"**{path}**"), {path: CALC, "b.py": CALC}) == {path: FIXED}


class GuardedFiles(MemoryFiles):
    def read(self, path):
        assert ".." not in path
        assert not path.startswith("/")
        if path.startswith(("vendor/", "link/")):
            raise ForbiddenPathError(f"{path} is off limits.")
        return super().read(path)


@pytest.mark.parametrize("form", [*FORMS, as_diff])
@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize(
    "path", ["../a.py", "x/../../a.py", "/tmp/a.py", "C:\\a.py", ".git/a.py", "vendor/a.py", "link/a.py"]
)
def test_a_path_that_is_off_limits_is_refused_even_when_planned(form, planned, path):
    scope = Scope(files=("a.py", path) if planned else ("a.py",))
    assert build_patch(form(path), GuardedFiles({"a.py": CALC}), scope, SYNTAX).kind == "forbidden"


@pytest.mark.parametrize("form", [*FORMS, as_diff])
@pytest.mark.parametrize("path", ["lib/a.py", "lib/new.py", "stray.py"])
def test_a_file_outside_the_plan_is_refused(form, path):
    refusal = refused(form(path), {"src/a.py": CALC, "lib/a.py": CALC}, planned=["src/a.py"])
    assert refusal.kind == "out_of_scope"
    assert "src/a.py" in refusal.message


def test_a_bare_name_that_fits_two_files_is_refused():
    assert refused(fence(FIXED, path="a.py"), {"x/a.py": CALC, "y/a.py": CALC}).kind == "ambiguous"


def test_a_file_cannot_be_made_under_a_file():
    assert refused(fence(ADD), {"a": "x\n"}, planned=["a/b.py"]).kind == "forbidden"


def test_a_reply_that_was_cut_off_is_never_applied():
    files, scope = MemoryFiles({"a.py": CALC}), Scope(files=("a.py",))
    assert build_patch(fence(ADD), files, scope, SYNTAX, cut_off=True).kind == "cut_off"


def test_each_limit_refuses():
    two = block("a - b", "a + b", "a.py") + block("a - b", "a + b", "b.py")
    files = {"a.py": CALC, "b.py": CALC}
    refusals = [
        refused(two, files, limits=PatchLimits(files=1)),
        refused(two, files, limits=PatchLimits(changed_bytes=20)),
        refused(two + " " * MAX_REPLY_CHARACTERS, files),
        refused(fence("".join(f"v{n} = 1\n" for n in range(MAX_ADDITIONS + 1))), {"a.py": CALC}),
        refused(fence(ADD + "# more\n" * (MAX_COMMENT_RUN + 1)), {"a.py": CALC}),
        refused(block("a", "b") * (MAX_EDITS + 1), files),
        refused(block("a", "b"), {"a.txt": "a" * (MAX_FILE_BYTES + 1)}),
    ]
    assert {refusal.kind for refusal in refusals} == {"too_large"}


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        ("a.py", CALC, "return a - b", "return a +"),
        ("a.js", "const a = 1;\n", "1", "(1"),
        ("a.json", '{"a": 1}\n', "1", "1,"),
        ("a.toml", "a = 1\n", "1", "one"),
    ],
)
def test_a_result_that_does_not_parse_is_refused_with_its_text(path, text, old, new):
    refusal = refused(block(old, new), {path: text})
    assert refusal.kind == "syntax"
    assert new in refusal.message


def test_old_syntax_problems_block_nothing():
    assert edited(block("a - b", "a + b"), CALC + "def (\n") == FIXED + "def (\n"
    assert edited(block("return 1", "    return 1"), "def f():\nreturn 1\n") == "def f():\n    return 1\n"
    assert edited(fence(ADD), CALC.replace("b):", "b)")) == FIXED


def test_a_long_file_is_judged_like_a_short_one():
    text = "".join(f"def f{n}():\n    return {n}\n\n\n" for n in range(2000))
    old = "def f70():\n    return 70"
    kinds = {
        "def f70():\n    return (": "syntax",
        f"{old}  # seventy": "cosmetic",
        "# rest unchanged": "elided",
    }
    assert {new: refused(block(old, new), {"a.py": text}).kind for new in kinds} == kinds
    assert edited(block(old, old + "1"), text) == text.replace(old + "\n", old + "1\n")


@pytest.mark.parametrize(
    "remark",
    [
        "# rest unchanged",
        "# ... existing code ...",
        "...",
        "# (the rest of the function remains the same)",
        "pass  # same as before",
        "# Rest of the code here",
    ],
)
def test_a_remark_cannot_stand_in_for_code(remark):
    assert refused(fence(f"def add(a, b):\n    a = 1\n    {remark}\n"), {"a.py": CALC}).kind == "elided"


def test_a_narrow_reply_cannot_fill_a_stub_with_a_remark():
    reply = fence("def add(a, b):\n    a = 1\n    # rest of the code here\n")
    assert refused(reply, {"a.py": "def add(a, b):\n    pass\n"}, focus="add").kind == "elided"


def test_a_whole_file_with_a_gap_is_refused():
    assert refused(fence(f"{ADD}\n# rest unchanged\n", path="a.py"), {"a.py": CALC}).kind == "elided"


@pytest.mark.parametrize(
    "line", ["# Leave the input unchanged.", "# the rest of the list is sorted", 'x = "# ..."', "x = a[...]"]
)
def test_an_ordinary_comment_is_no_elision(line):
    assert line in edited(fence(f"def add(a, b):\n    {line}\n    return a + b\n"), CALC)


def test_a_narrow_reply_drops_a_definition_only_if_the_goal_names_it():
    reply = block("def double(n):\n    return n * 2", "")
    for goal in ("fix add", "remove the minus in add", "fix add, but do not remove double"):
        assert "`double`" in refused(reply, {"a.py": CALC}, goal=goal, focus="add").message
    for goal in ("Remove double()", "delete the unused functions", "double should be removed"):
        assert "double" not in edited(reply, CALC, goal=goal, focus="add")


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        ("a.py", CALC, "a - b", "a - b  # fixed"),
        ("a.py", CALC, "a - b", "a-b"),
        ("a.py", CALC, "def add(a, b):", 'def add(a, b):\n    """Adds."""'),
        ("a.yml", "a: 1\n", "a: 1", "# one\na: 1"),
    ],
)
def test_a_cosmetic_change_needs_a_cosmetic_goal(path, text, old, new):
    for goal in (
        "fix the date format in docker",
        "fix add without changing comments",
        "make it ignore comments",
    ):
        assert refused(block(old, new), {path: text}, goal=goal).kind == "cosmetic"
    assert new in edited(block(old, new), text, path, goal="Improve the comments and formatting")


def test_prose_and_python_indentation_are_never_cosmetic():
    assert edited(block("# Old", "# New"), "# Old\n", "a.md") == "# New\n"
    assert edited(block("    y()", "y()"), "if a:\n    x()\n    y()\n") == "if a:\n    x()\ny()\n"
