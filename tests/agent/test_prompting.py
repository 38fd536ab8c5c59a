from types import SimpleNamespace

import pytest

from ruchat.agent.prompting import Prompt, Prompter
from ruchat.core.errors import PromptTooLargeError
from ruchat.core.spec import Actor, Profile, Technique

TEMPLATE = "{{ goal }} {{ first }} {{ items | join(' ') }} {{ last }}"


def prompter(goal="goal"):
    """One word is one token, and optional parts have 200 of them."""
    technique = Technique(window=1000, reply_tokens=300, prompt_tokens=200)
    actor = Actor(profile=Profile(model="m", tier="t", technique=technique))
    spec = SimpleNamespace(actors={"Worker": actor}, prompts={"t": TEMPLATE})
    step = SimpleNamespace(count_tokens=lambda role, text: len(text.split()), window=lambda role: 1000)
    return Prompter(SimpleNamespace(spec=spec, goal=goal, recap=None, consultations=()), step, "Worker")


def test_optional_parts_are_taken_in_order_and_items_only_whole():
    optional = {"first": "one " * 100, "items": ["big " * 100, "small " * 20], "last": "two " * 500}
    words = prompter().fit(Prompt("t", {}, optional)).split()

    assert (words.count("one"), words.count("big"), words.count("small")) == (100, 0, 20)
    assert 0 < words.count("two") < 60 and len(words) <= 200
    assert prompter().fit(Prompt("t", {}, optional), thrifty=True) == "goal"


def test_what_is_required_is_never_cut():
    with pytest.raises(PromptTooLargeError, match="needs 700 tokens"):
        prompter("word " * 700).fit(Prompt("t", {}, {"first": "", "items": [], "last": ""}))
