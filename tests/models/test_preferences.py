import pytest

from ruchat.core.chat import ModelFacts
from ruchat.models.preferences import GIB, best_coder, machine_memory, recommended


def model(name, billions, **facts):
    return ModelFacts(name=name, parameters=int(billions * 1e9), size_bytes=int(billions * 6e8), **facts)


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        (model("qwen2.5-coder:7b", 7), model("llama3.1:8b", 8)),
        (model("llama3.1:8b", 8), model("qwen2.5-coder:0.5b", 0.5)),
        (model("qwen2.5-coder:1.5b", 1.5), model("qwen2.5-coder:7b-base", 7)),
        (model("unheard-of:9b", 9), model("unheard-of:3b", 3)),
        (model("new-coder:7b", 7), model("new:8b", 8)),
        (model("smollm2:1.7b", 1.7), model("qwen3-coder:30b", 30, fits_memory=False)),
        (model("a:14b", 14, fits_memory=False), model("a:70b", 70, fits_memory=False)),
    ],
    ids=lambda facts: facts.name,
)
def test_the_better_coder_is_chosen(better, worse):
    assert best_coder([better, worse]) == best_coder([worse, better]) == better


def test_embedders_and_cloud_models_are_never_chosen():
    unusable = [model("e", 8, capabilities=("embedding",)), model("c", 480, cloud=True), model("c:cloud", 9)]
    assert best_coder(unusable) is None


@pytest.mark.parametrize(
    ("gib", "name"),
    [(2, "qwen2.5-coder:1.5b"), (7.6, "qwen2.5-coder:7b"), (15.4, "gpt-oss:20b"), (128, "qwen3-coder:30b")],
)
def test_the_recommendation_follows_the_memory_that_a_machine_reports(gib, name):
    assert recommended(int(gib * GIB)) == name


def test_a_container_limit_lowers_the_memory(tmp_path, monkeypatch):
    limit = tmp_path / "memory.max"
    monkeypatch.setattr("ruchat.models.preferences._CONTAINER_LIMITS", [limit])
    limit.write_text("max\n")
    assert machine_memory() > 2**20
    limit.write_text(f"{2**20}\n")
    assert machine_memory() == 2**20
