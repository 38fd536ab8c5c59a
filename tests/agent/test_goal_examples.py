"""A goal's own examples decide where the project has no test for it."""

import pytest

from tests.support.agent import edit, run_agent
from tests.support.repos import make_repo

PYTHON = {"src/words/__init__.py": "", "src/words/slugs.py": "def slug(text):\n    return text\n"}
SCRIPT = {"slugs.mjs": "export function slug(text) {\n  return text;\n}\n"}
GOAL = "slug('A b') gives 'A b' but it should be 'a b'"


@pytest.mark.parametrize(
    ("files", "old", "wrong", "right"),
    [
        (PYTHON, "    return text", "    return text.upper()", "    return text.lower()"),
        (SCRIPT, "  return text;", "  return text.toUpperCase();", "  return text.toLowerCase();"),
    ],
)
def test_a_change_must_give_what_the_goal_says(tmp_path, files, old, wrong, right):
    replies = [edit(max(files), old, new) for new in (wrong, right)]
    run = run_agent(make_repo(tmp_path / "repo", files), {"Worker": replies}, goal=GOAL)

    assert "gives 'A B', but it should give 'a b'" in run.context.attempts[0].complaint
    assert run.result.evidence == "fixed" and run.result.targets == ("example: slug('A b') gives 'a b'",)


@pytest.mark.parametrize(
    ("goal", "settings"),
    [
        ("slug('A b') returns 'A b', which is not in lower case", {}),
        ("in slug, slug('A', 'b') should give 'a b'", {}),
        (GOAL, {"check_examples": False}),
    ],
    ids=["describes the bug", "shorthand that cannot run", "turned off"],
)
def test_what_is_not_a_wish_blocks_nothing(tmp_path, goal, settings):
    reply = edit("src/words/slugs.py", "    return text", "    return text.lower()")
    run = run_agent(make_repo(tmp_path / "repo", PYTHON), {"Worker": [reply]}, goal=goal, **settings)

    assert (run.result.status, run.result.targets, run.result.evidence) == ("committed", (), "unchecked")


def test_an_example_may_call_a_function_that_is_still_to_be_written(tmp_path):
    reply = "parts.py\n```python\nasync def halves(n):\n    return (n / 3, n > 0)\n```"
    goal = "Add halves(n); halves(1) -> [0.33, true]"
    run = run_agent(make_repo(tmp_path / "repo", PYTHON), {"Worker": [reply]}, goal=goal, files=["parts.py"])

    assert run.result.evidence == "fixed"
