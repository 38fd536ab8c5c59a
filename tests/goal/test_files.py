import pytest

from ruchat.goal.files import files_named_in
from ruchat.goal.phrases import asks_for_new_signature

KNOWN = [
    "src/app.py",
    "a/util.py",
    "b/util.py",
    "Makefile",
    "README.md",
    "docs/mon été.md",
    "tests/test_app.py",
]


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("Fix b/util.py, then `app.py`.", ["b/util.py", "src/app.py"]),
        ("Fix the bug in util.py", []),
        ("Update the README and the Makefile", ["README.md", "Makefile"]),
        ("Shorten mon été.md", ["docs/mon été.md"]),
        ("create utils/dates.py", ["utils/dates.py"]),
        ("Move parse into lib/parse.js", ["lib/parse.js"]),
        ("Add os.path support in Node.js, e.g. v1.2.3, see https://example.com/app.py", []),
        ('extension("app.py") should work in names such as notes.txt', []),
        ("Fix app.py so that tests/test_app.py passes", ["src/app.py"]),
        ("Add a test to tests/test_app.py", ["tests/test_app.py"]),
        ("Fix app.py. Do not touch the Makefile.", ["src/app.py"]),
    ],
)
def test_named_files_are_found_in_order(text, paths):
    assert files_named_in(text, KNOWN) == paths


@pytest.mark.parametrize(
    "text",
    [
        "add a `sep` parameter to join",
        "make f take a currency",
        "change the signature",
        "Swap the two arguments of clamp",
        "Change the return type of parse to int",
        "remove the unused verbose argument",
    ],
)
def test_a_new_signature_is_recognised(text):
    assert asks_for_new_signature(text)


@pytest.mark.parametrize(
    "text",
    [
        "crashes when the argument is None",
        "Add a check that the argument is positive",
        "Fix join without changing its signature; do not add a parameter",
        "total should take the discount into account",
        "Add argument validation",
    ],
)
def test_a_mere_mention_is_no_new_signature(text):
    assert not asks_for_new_signature(text)
