import pytest

from tests.support.edits import CALC, FIXED, block, edited, fence, patched, refused

FIX = block("    return a - b", "    return a + b").lstrip()


@pytest.mark.parametrize(
    "reply",
    [
        FIX,
        f"calc.py\n{FIX}",
        f"The sign is wrong.\n\ncalc.py\n```python\n{FIX}```\nThat fixes it.",
        f"```python\ncalc.py\n{FIX}```",
        f"```python\n# calc.py\n{FIX}```",
        f"```python:calc.py\n{FIX}```",
        f"In `calc.py`, change this:\n\n```\n{FIX}```\nThen:\n```python\ndef add(a, b):\n    return 0\n```",
        f"calc.py\n{FIX}".replace("\n", "\r\n"),
        FIX.replace("<<<<<<<", "<<<<<<").replace(">>>>>>>", ">>>>>>>>").rstrip(),
        "".join(f"   {line}\n" for line in f"calc.py\n{FIX}".splitlines()),
        block("a - b", "a + b"),
        f"<think>\n{block('n * 2', 'n * 3')}</think>\n{FIX}",
        f"Perhaps\n{block('n * 2', 'n * 3')}No.\n</think>\n{FIX}",
    ],
)
def test_a_block_is_understood_however_it_is_wrapped(reply):
    assert patched(reply, {"calc.py": CALC, "other.py": "x = 1\n"}) == {"calc.py": FIXED}


def test_think_tags_inside_code_are_kept():
    assert '"</think>"' in edited(block("    return a - b", '    return "</think>"'), CALC)


def test_later_blocks_stay_with_the_last_path():
    files = {"a.py": CALC, "b.py": CALC}
    assert patched(f"b.py\n{FIX}" + block("n * 2", "n + n"), files) == {"b.py": FIXED.replace("* 2", "+ n")}


def test_a_block_that_fits_two_files_needs_a_path():
    assert refused(FIX, {"a.py": CALC, "b.py": CALC}).kind == "ambiguous"


def test_an_empty_search_creates_a_file():
    assert patched(block("", "X = 1", "new.py"), {}, planned=["new.py"]) == {"new.py": "X = 1\n"}


def test_an_empty_search_never_overwrites():
    assert "already exists" in refused(block("", "new", "a.txt"), {"a.txt": "old\n"}).message
    assert edited(block("", "def one():\n    return 1"), CALC) == CALC + "\n\ndef one():\n    return 1\n"


def test_a_block_and_a_new_fenced_file_apply_together():
    reply = f"calc.py\n{FIX}" + fence("X = 1\n", path="new.py")
    assert patched(reply, {"calc.py": CALC}, planned=["calc.py", "new.py"]) == {
        "calc.py": FIXED,
        "new.py": "X = 1\n",
    }


def test_one_failing_edit_sinks_the_reply_and_shows_the_real_text():
    refusal = refused(FIX + block("    return n * 22", "    return n"), {"calc.py": CALC})
    assert refusal.kind == "no_match"
    assert "line 6" in refusal.message
    assert "def double(n):\n    return n * 2\n" in refusal.message


@pytest.mark.parametrize("search", ["    return 1", "return 1", "1"])
def test_two_matches_are_refused_naming_both_lines(search):
    text = "def a():\n    return 1\n\n\ndef b():\n    return 1\n"
    refusal = refused(block(search, "2"), {"a.py": text}, focus="a")
    assert refusal.kind == "ambiguous"
    assert "line 2 and line 6" in refusal.message


def test_part_of_a_word_is_no_match():
    assert refused(block("doubl", "tripl"), {"calc.py": CALC}).kind == "no_match"


def test_a_block_without_an_end_is_never_applied():
    assert refused(FIX + FIX.partition(">>>")[0], {"calc.py": CALC}).kind == "cut_off"


@pytest.mark.parametrize(
    ("text", "search", "replace", "result"),
    [
        ("Title\n=======\nold\n", "Title\n=======\nold", "Title\n=======\nnew", "Title\n=======\nnew\n"),
        ("intro\nold\n", "old", "Title\n=======\nnew", "intro\nTitle\n=======\nnew\n"),
        ("```sh\nold\n```\n", "```sh\nold\n```", "```sh\nnew\n```", "```sh\nnew\n```\n"),
    ],
)
def test_dividers_and_fences_in_the_content_are_split_to_match_the_file(text, search, replace, result):
    assert edited(f"a.md\n```markdown{block(search, replace)}```", text, "a.md") == result


NESTED = "class A:\n\tdef f(self, x):\n\t\tif x:\n\t\t\treturn 1\n\t\treturn 2\n"


@pytest.mark.parametrize("file_unit", ["\t", "    ", "  "])
@pytest.mark.parametrize("reply_unit", ["\t", "    ", "  "])
@pytest.mark.parametrize("depth", [0, 2, 4])
def test_a_tolerant_match_is_indented_in_the_style_of_the_file(file_unit, reply_unit, depth):
    def written(text):
        return "\n".join("\t" * depth + line for line in text.split("\n")).replace("\t", reply_unit)

    reply = block(written("if x:\n\treturn 1"), written("if x:\n\tfor y in x:\n\t\treturn y"))
    expected = NESTED.replace("return 1", "for y in x:\n\t\t\t\treturn y")
    assert edited(reply, NESTED.replace("\t", file_unit)) == expected.replace("\t", file_unit)


def test_only_the_first_line_may_have_lost_its_indent():
    reply = block("if x:\n\t\t\treturn 1", "if not x:\n\t\t\treturn 1\n\t\tx += 1")
    assert edited(reply, NESTED) == NESTED.replace(
        "if x:\n\t\t\treturn 1", "if not x:\n\t\t\treturn 1\n\t\tx += 1"
    )


def test_a_match_ignores_blank_lines_and_keeps_the_bytes_of_repeated_lines():
    text = "a = 1  \n\nb = 2\nc = 3\n"
    assert edited(block("\na = 1\nb = 2", "\na = 1\nb = 5"), text) == "a = 1  \nb = 5\nc = 3\n"


@pytest.mark.parametrize(
    ("text", "search", "replace", "expected"),
    [
        (
            "say(\u201cIt\u2019s on\u201d, 1)\n",
            'say("It\'s on", 1)',
            'say("It\'s on", 2)',
            "say(\u201cIt\u2019s on\u201d, 2)\n",
        ),
        ("a \u201cb\u201d \u2013 c\n", '"b" - c', '"b" - "d"', 'a \u201cb\u201d \u2013 "d"\n'),
        ('x = "one"\n', "x = \u201cone\u201d", "x = \u201ctwo\u201d", 'x = "two"\n'),
    ],
)
def test_typographic_quotes_match_straight_ones_and_the_file_keeps_its_own(text, search, replace, expected):
    assert edited(block(search, replace), text, "notes.txt") == expected
