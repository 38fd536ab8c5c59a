"""Checklists as people type them."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ruchat.backlog.adding import open_items
from ruchat.core.errors import UsageError


@pytest.mark.parametrize(
    "line",
    [
        "- [ ] Do it",
        "* [ ] Do it",
        "+ [] Do it",
        "-[ ]Do it",
        "1. [ ] Do it",
        "2) [  ] Do it",
        "[ ] Do it",
        "\t- [ ] Do it  ",
        "> - [ ] Do it",
        "\u2610 Do it",
        "- [\xa0] Do it",
        "- \\[ \\] Do it",
        "- [ ] Do\n      it",
        "- [ ] Do it <!-- soon -->",
    ],
)
def test_an_open_item(line):
    assert open_items(f"# To do\n\nSome prose.\n\n{line}\n\n---\n- [x] Done\n") == ["Do it"]


@pytest.mark.parametrize(
    "text",
    [
        "- [x] A",
        "- [X] A",
        "- [ x ] A",
        "- [-] A",
        "- [\u2714\ufe0f] A",
        "\u2705 A",
        "- [ ] ~~A~~",
        "- [ ]",
        "```\n- [ ] A\n```",
        "<!--\n- [ ] A\n-->",
        "- a note",
        "[1] A source",
        "- [ ](link)",
    ],
)
def test_no_open_item(text):
    assert open_items(f"{text}\n\n- [ ] Real") == ["Real"]


def test_an_item_with_items_is_their_heading_and_other_lines_are_details():
    text = (
        "- [ ] Parser:\n  - [x] Dates\n  - [ ] Times\n    - keep zones\n- [ ] Docs\n  ```\n  - [ ] x\n  ```\n"
    )
    assert open_items(text) == ["Parser: Times\n- keep zones", "Docs\n```\n- [ ] x\n```"]


def test_a_list_with_no_boxes_counts_whole():
    assert open_items("# To do\n- One\n  - a detail\n* Two\n\n**bold**\n") == ["One\n- a detail", "Two"]


def test_no_open_item_is_lost():
    text = "## Parser\n- [ ] Add tests\n## Lexer\n- [ ] Add tests\n- [ ] Weeks\n  - [x] Read the standard\n"
    assert open_items(text) == ["Parser: Add tests", "Lexer: Add tests", "Weeks"]


def test_a_list_that_is_nested_without_end_is_refused():
    with pytest.raises(UsageError, match="nested over 20 levels"):
        open_items("".join(f"{'  ' * depth}- [ ] Step\n" for depth in range(1200)))


PIECES = [
    "- [ ] ",
    "- [x] ",
    "1. ",
    "* ",
    "  ",
    "\t",
    "\n",
    "\r",
    "> ",
    "# ",
    "```",
    "<!--",
    "-->",
    "[",
    "---",
    "go",
]


@given(
    st.lists(
        st.tuples(st.sampled_from(PIECES) | st.text(max_size=3), st.sampled_from([1, 1, 2, 3000])),
        max_size=12,
    )
)
def test_any_text_gives_goals_or_a_refusal(pieces):
    with suppress(UsageError):
        assert all(goal.strip() for goal in open_items("".join(piece * times for piece, times in pieces)))
