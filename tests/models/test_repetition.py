import pytest

from ruchat.models.reply import is_looping

PARAGRAPH = "".join(f"Step {number} is to check the value again.\n" for number in range(12))


@pytest.mark.parametrize("cycle", [" ", "no ", "    x += 1\n", PARAGRAPH], ids=len)
def test_a_passage_repeated_without_end_is_a_loop(cycle):
    assert is_looping("Intro\n" + cycle * max(4, 700 // len(cycle)), prompt="")


@pytest.mark.parametrize(
    "text",
    [
        "    [0, 0, 0, 0, 0, 0, 0, 0],\n" * 8,
        PARAGRAPH * 2,
        "".join(
            f"    assert f({number}) == some_long_expected_value_that_is_always_the_same\n"
            for number in range(99)
        ),
    ],
    ids=["table", "search and replace", "similar lines"],
)
def test_honest_repetition_is_not(text):
    assert not is_looping(text, prompt="")


def test_copying_repetitive_code_from_the_prompt_is_not():
    board = "    [0, 0, 0, 0, 0, 0, 0, 0],\n" * 40
    assert not is_looping(board, prompt=f"Fix:\n{board}")
