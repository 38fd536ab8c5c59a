import pytest
from hypothesis import given
from hypothesis import strategies as st

from ruchat.core.chat import split_reasoning


@pytest.mark.parametrize(
    ("text", "thinking", "answer"),
    [
        ("<think>Hm.</think>Yes", "Hm.", "Yes"),
        ("\n<think>\nHm.\n</think>\n\n    return 1\n", "Hm.", "    return 1\n"),
        ("<thinking>Hm.</thinking> Yes", "Hm.", "Yes"),
        ("Hm.\r\n</think>\r\n\r\nYes", "Hm.", "Yes"),
        ("It's the sign.</think>That's all", "It's the sign.", "That's all"),
        ("Try\n```\nx\n```\n</think>\nYes", "Try\n```\nx\n```", "Yes"),
        ("<think>Try\n```\nx\n</think>Yes", "Try\n```\nx", "Yes"),
        ("<think>Strip `</think>`.\n</think>Yes", "Strip `</think>`.", "Yes"),
        ("<think>Hm.</think>\n```\n</think>\n```", "Hm.", "```\n</think>\n```"),
        ("<think>Never finished", "Never finished", ""),
    ],
)
def test_reasoning_is_split_from_the_answer(text, thinking, answer):
    assert split_reasoning(text) == (thinking, answer)


@pytest.mark.parametrize(
    "text",
    [
        "  plain\n",
        "```xml\n<think>\n</think>\n```",
        "````md\n```\n</think>\n```\n````",
        "a.txt\n<<<<<<< SEARCH\nx\n=======\n</think>\n>>>>>>> REPLACE\n",
        "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-x\n+</think>\n",
        '{"diff": "a\\"</think>"}',
        "END = '</think>'\n",
        'END = "</think>"\n',
        "# drops </think>\nx = 1\n",
        "The </think> tag ends it.",
        "It wraps text in <think>…</think>",
    ],
)
def test_tags_inside_code_or_a_sentence_are_kept(text):
    assert split_reasoning(text) == ("", text)


@given(
    st.lists(st.sampled_from(["<think>", "</think>", "```", "\n", " ", "@@", "<<<<<<<", '"', "x"])).map(
        "".join
    )
)
def test_the_answer_is_always_an_unchanged_end_of_the_text(text):
    assert text.endswith(split_reasoning(text).answer)
