import pytest

from ruchat.models.ollama.facts import read_facts
from ruchat.models.ollama.wire import ListedModel, Shown
from ruchat.models.preferences import GIB
from tests.support.fake_ollama import CHATML

SEVEN_B = {
    "general.architecture": "qwen2",
    "qwen2.context_length": 32768,
    "qwen2.block_count": 28,
    "qwen2.embedding_length": 3584,
    "qwen2.attention.head_count": 28,
    "qwen2.attention.head_count_kv": 4,
}


def read(memory=8 * GIB, **shown):
    return read_facts(ListedModel(name="m", size=4_700_000_000), Shown.model_validate(shown), memory)


@pytest.mark.parametrize(
    ("memory", "changes", "window"),
    [
        (64 * GIB, {}, 32768),
        (8 * GIB, {}, 16384),
        (4 * GIB, {}, 4096),
        (None, {}, 32768),
        (None, {"qwen2.context_length": 262144}, 65536),
        (4 * GIB, {"qwen2.context_length": 2048}, 2048),
        (8 * GIB, {"qwen2.attention.head_count_kv": None}, 4096),
        (8 * GIB, {"qwen2.attention.head_count_kv": [0, 8]}, 8192),
        (8 * GIB, {"qwen2.full_attention_interval": 4}, 32768),
    ],
)
def test_the_window_is_the_largest_that_is_trained_and_fits(memory, changes, window):
    assert read(memory, model_info=SEVEN_B | changes).affordable_window == window


def test_a_model_fits_unless_its_weights_crowd_the_memory():
    assert [read(memory).fits_memory for memory in (4 * GIB, 8 * GIB, None)] == [False, True, True]


@pytest.mark.parametrize(
    ("shown", "continues"),
    [
        ({"template": CHATML}, True),
        (
            {"template": "{{ range .Messages }}{{ .Content }}{{ if not $last }}<|eot_id|>{{ end }}{{ end }}"},
            True,
        ),
        ({"template": "[INST]{{ .Prompt }}[/INST]{{ .Response }}</s>"}, True),
        ({"template": "{{ .Prompt }}", "modelfile": "FROM x\nRENDERER qwen3-coder\n"}, True),
        ({"template": CHATML, "capabilities": ["completion", "thinking"]}, False),
        ({"template": CHATML, "renderer": "unheard-of"}, False),
        ({"template": "{{ range .Messages }}{{ .Content }}<|im_end|>{{ end }}<|im_start|>assistant"}, False),
        ({"template": "{% for message in messages %}"}, False),
        ({"template": "{{ .Prompt }}"}, False),
    ],
)
def test_prefill_is_trusted_only_where_the_last_turn_stays_open(shown, continues):
    assert read(**shown).continues_prefill is continues
