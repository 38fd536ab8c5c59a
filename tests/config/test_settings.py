import json
from pathlib import Path

import pytest

from ruchat.config.files import load_file
from ruchat.config.layers import load_settings
from ruchat.config.settings import SettingsFile, config_dir
from ruchat.core.errors import UsageError, warnings_to
from ruchat.models.scripted import DebugSequence, load_script
from ruchat.retrieval.collections import Collections
from tests.support.repos import write

CONFIGS = Path(__file__).parents[2] / "configs"


def test_layers_merge_key_by_key_weakest_first(tmp_path, monkeypatch):
    every = "attempts = 1\nrounds = 1\nmax_tokens = 1\nhistory_tokens = 1\nmax_seconds = 1\n"
    write(config_dir(), {"config.toml": every + "options = { top_k = 1, seed = 1 }"})
    profile = {"max_tokens": 3, "history_tokens": 3, "max_seconds": 3}
    repository = {"rounds": 2, "max_tokens": 2, "options": {"seed": 2}, "profiles": {"p": profile}}
    write(tmp_path, {"ruchat.json": json.dumps(repository)})
    for name, value in {
        "HISTORY_TOKENS": "4",
        "MAX_SECONDS": "4",
        "OPTIONS__TOP_P": "0.4",
        "CHECK": "make x",
    }.items():
        monkeypatch.setenv(f"RUCHAT_{name}", value)

    got = load_settings(tmp_path, "p", {"max_seconds": 5})

    assert (got.attempts, got.rounds, got.max_tokens, got.history_tokens, got.max_seconds) == (1, 2, 3, 4, 5)
    assert (got.options.top_k, got.options.seed, got.options.top_p, got.check) == (1, 2, 0.4, ("make x",))


@pytest.mark.parametrize("name", ["OLLAMA_HOST", "OLLAMA_SERVER", "RUCHAT_HOST"])
def test_the_host_comes_from_the_environment(tmp_path, monkeypatch, name):
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    monkeypatch.setenv(name, "box")
    assert load_settings(tmp_path).host == "box"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("atempts = 2", "Did you mean 'attempts'"),
        ("options.temprature = 1", "Did you mean 'temperature'"),
        ("roles.Worker.options.num_cxt = 1", "Did you mean 'num_ctx'"),
        ("roles.Wroker.model = 'x'", "Did you mean 'Worker'"),
        ("profiles.model.rouns = 1", "Did you mean 'rounds'"),
        ("attempts = 'lots'", "attempts: Input should be a valid integer"),
        ("attempts = ", "not valid TOML"),
        ("host = 'elsewhere'", "cannot set 'host'"),
        ("sandbox.network = true", "cannot set 'sandbox'"),
        ("profiles.x.sandbox.mode = 'off'", "cannot set 'sandbox'"),
    ],
)
def test_a_mistake_in_a_repositorys_settings_is_named(tmp_path, text, said):
    write(tmp_path, {"ruchat.toml": text})
    with pytest.raises(UsageError, match=f"ruchat.toml.*{said}"):
        load_settings(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_file_as_windows_saves_it_reads_the_same(tmp_path, encoding):
    write(tmp_path, {"ruchat.toml": 'model = "café"\r\nrounds = 2\r\n'.encode(encoding)})
    assert load_settings(tmp_path).model == "café"


def test_replies_take_any_letter_case_and_objects(tmp_path):
    write(tmp_path, {"r.json": '{"worker": "one", "CRITIC_1": [{"verdict": "approve"}]}'})
    assert load_script(tmp_path / "r.json").replies == {
        "Worker": ("one",),
        "Critic_1": ('{"verdict": "approve"}',),
    }


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"sequence": ["Wroker"]}', "Did you mean 'Worker'"),
        ('{"sequence": []}', "at least 1"),
        ('{"sequence": ["Worker"], "sequence": []}', "given twice"),
        ('["Worker"]', "object"),
    ],
)
def test_a_mistake_in_a_sequence_is_named(tmp_path, text, said):
    write(tmp_path, {"s.json": text})
    with pytest.raises(UsageError, match=said):
        load_file(tmp_path / "s.json", DebugSequence)


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.toml")), ids=lambda path: path.name)
def test_every_example_is_valid(path):
    assert load_file(path, SettingsFile).model_fields_set


def test_the_example_collections_are_valid():
    assert load_file(CONFIGS / "db_config.json", Collections).by_name["docs"].holds_files


def test_settings_in_another_letter_case_are_read(tmp_path):
    write(tmp_path, {"Ruchat.TOML": "rounds = 7"})
    assert load_settings(tmp_path).rounds == 7


@pytest.mark.parametrize(
    "name", ["ruchat.toml.txt", ".ruchat.toml", "ruchat.yml", ".ruchat/config.toml", "a/ruchat.toml"]
)
def test_settings_under_a_wrong_name_are_named_in_a_warning(tmp_path, name):
    write(tmp_path, {name: "rounds = 7", ".git/HEAD": "", "a/ruchat.md": "", "ruchat": ""})
    with warnings_to((heard := []).append):
        assert load_settings(tmp_path / "a").rounds != 7
    assert heard == [f"{tmp_path / name} is not read: ruchat looks for {tmp_path / 'ruchat.toml'}."]
