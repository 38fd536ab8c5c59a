import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruchat.core.checks import Failure, Observation
from ruchat.core.intent import Intent
from ruchat.goal.intent import readings_of
from ruchat.goal.reports import is_invented, is_mended, reported_calls, reproductions_of
from ruchat.goal.values import is_same_value

FILES = {
    "lib.py": "def pages(n, size): ...\ndef rim(g): ...\ndef star(n): ...\n"
    "class Cart:\n    def total(self): ...\n",
    "src/sum.rs": "pub struct Entry;\npub fn spent(all: &[Entry]) -> i64 { 0 }\n",
    "slot.go": "package rooms\ntype Slot struct{}\nfunc (s Slot) Hits(o Slot) bool { return true }\n",
}
FIX = Intent(kind="fix")
SESSION = (
    "I want `[1, 2]`.\n\n```\n>>> import lib\n>>> g = lib.star(2)\n>>> lib.rim(g)\n[0]\n```\nVersion 3.4"
)


@pytest.mark.parametrize(
    ("goal", "value", "text", "wishes"),
    [
        ("pages(7, 3) devuelve 2 y tendría que devolver 3. Con 5 también.", "2", "pages(7, 3)", ("3",)),
        ("pages(7, 3) soll 3 ergeben", "2", "pages(7, 3)", ("3",)),
        ("pages(7, 3) comes out as 2.\n\nI'd expect 3", "2", "pages(7, 3)", ("3",)),
        ("pages(7, 3) gives 2, surely not?", "2", "pages(7, 3)", ()),
        ("pages(7, 3)返回2\uff0c应该是3。版本5", "2", "pages(7, 3)", ("3",)),
        ("pages(7, 3) gives 2.\n\nPython 3.12\n\nExpected:\n```\n3\n```", "2", "pages(7, 3)", ("3",)),
        ('pages(7, 3) prints two pages. I want "three"', "'two pages'", "pages(7, 3)", ('"three"',)),
        (SESSION, "[0]", "import lib; g = star(2); rim(g)", ("[1, 2]",)),
        (">>> pages(7, 3)\n3\n", "2", "pages(7, 3)", ("3",)),
        ("`c = Cart(); c.total()` -> 5 statt 0", "5", "c = Cart(); c.total()", ("0",)),
        ("Slot{1, 2}.Hits(Slot{2, 3}) is true!", "true ", "Slot{1, 2}.Hits(Slot{2, 3})", ("False",)),
        (
            '```rust\nlet all = [Entry];\nprintln!("{}", spent(&all));\n```\nIt prints `94`, not `4`.',
            "94",
            "let all = [Entry]; spent(&all)",
            ("4",),
        ),
    ],
)
def test_running_a_call_tells_the_wrong_value_from_the_wish(index_of, goal, value, text, wishes):
    (reported,) = reported_calls(index_of(FILES), goal, (), FIX)
    (found,) = reproductions_of(reported, Observation(value=value), goal, FIX)
    assert (found.snippet.text, found.wishes, found.is_binding) == (text, wishes, False)


@pytest.mark.parametrize(
    ("goal", "is_deliberate", "binds"),
    [
        ("pages(1, 0) dies with a ZeroDivisionError", False, [True]),
        ("pages(1, 0) dies", False, [False]),
        ("pages(1, 0) raises ZeroDivisionError", True, [False]),
        ("look at pages(1, 0)", True, []),
    ],
)
def test_only_an_accidental_error_that_the_report_names_binds(index_of, goal, is_deliberate, binds):
    (reported,) = reported_calls(index_of(FILES), goal, (), FIX)
    seen = Observation(error="ZeroDivisionError: division by zero", is_deliberate=is_deliberate)
    assert [each.is_binding for each in reproductions_of(reported, seen, goal, FIX)] == binds


def test_a_wish_may_be_a_part_of_the_result(index_of):
    goal = "rim(4) has a 12 in it, where it should have 15"
    (reported,) = reported_calls(index_of(FILES), goal, (), FIX)
    (found,) = reproductions_of(reported, Observation(value="[('a', 12), ('b', 1)]"), goal, FIX)
    assert is_mended(found, Observation(value="[('a', 15), ('b', 1)]"))
    assert not is_mended(found, Observation(value="[('a', 150), ('b', 1)]"))


@pytest.mark.parametrize(
    ("test", "summary", "expected"),
    [
        ("assert pages(11, 5) == 3", "AssertionError: assert 2 == 3", False),
        ("assert pages(11, 5) == 7", "AssertionError: assert 2 == 7", True),
        ("assert.equal(pages(11, 5), 7);", "AssertionError: 2 == 7", True),
        ("assert pages(11) == 3", "TypeError: pages() missing 1 argument", True),
    ],
)
def test_a_test_is_invented_if_the_report_does_not_bear_it_out(test, summary, expected):
    failure = Failure(id="t", check="pytest", summary=summary)
    assert is_invented(test, failure, "11 rows at 5 a page should make 3 pages") == expected


@pytest.mark.parametrize(
    ("got", "written", "is_same"),
    [
        ("[]int{1, 2}", "[1, 2]", True),
        ("Some(2.0)", "2", True),
        ("0.3333333", "0.33", True),
        ("'a b'", '"a b"', True),
        ("Decimal('1.50')", "1.5", True),
        ("'a '", '"a"', False),
        ("'2'", "2", False),
        ("[1, 2]", "[2, 1]", False),
    ],
)
def test_a_value_may_be_written_as_another_language_has_it(got, written, is_same):
    assert is_same_value(got, written) == is_same


PIECES = [
    *"()[]{}`'\"\n;.,= 1",
    "```",
    ">>> ",
    "pages",
    "Cart",
    "new ",
    "x = ",
    " gives ",
    "rename ",
    " to ",
    "::",
]


def test_any_text_has_a_reading(index_of):
    index = index_of(FILES)

    @settings(max_examples=150, derandomize=True, deadline=None, database=None)
    @given(st.lists(st.sampled_from([*PIECES, "pages(1, 2)"]), max_size=30).map("".join))
    def reads(goal):
        intent = readings_of(index, goal, (), has_failures=False).likeliest
        for reported in reported_calls(index, goal, (), intent):
            found = reproductions_of(reported, Observation(value="1"), goal, intent)
            assert all(not is_same_value("1", wish) for each in found for wish in each.wishes)

    reads()
