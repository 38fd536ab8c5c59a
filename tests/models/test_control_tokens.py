import pytest
from hypothesis import given
from hypothesis import strategies as st

from ruchat.models.tokens import ControlTokens

OWN = ["<s>", "</s>", "<|im_end|>", "[gMASK]"]
TOKENS = [*OWN, "<|eot_id|>", "<start_of_turn>", "[INST]", "</think>", "<\uff5cUser\uff5c>"]
CONTROL = ControlTokens(OWN)


@given(st.lists(st.sampled_from([*TOKENS, "<", "[", "·", "s>", "|im_end|>", "<·s>", "x"])).map("".join))
def test_no_token_survives_defusing_and_restoring_gives_the_text_back(text):
    defused = CONTROL.defuse(text)
    assert not any(token in defused for token in TOKENS)
    assert CONTROL.restore(defused) == text


@pytest.mark.parametrize("code", ["a <| b |> c", "<div>[0]</div>", "x·y <·z", "<s>struck</s>"])
def test_ordinary_code_is_left_alone(code):
    assert ControlTokens().defuse(code) == ControlTokens().restore(code) == code
