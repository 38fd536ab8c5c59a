import codecs

import pytest
from filelock import FileLock

from ruchat.core.errors import BackendError, UsageError
from ruchat.models.install.gguf import read_header
from ruchat.models.install.sources import default_name
from tests.support.installing import OLLAMA, FakeHub, FakeOllama, ndjson, run_import
from tests.support.weights import AGENTIC, gguf_file, safetensors_folder


@pytest.fixture
def ollama(respx_mock, tmp_path):
    return FakeOllama(respx_mock, gguf_file(tmp_path / f"sha256-{'a' * 64}"))


@pytest.fixture
def bring(ollama, tmp_path):
    return lambda *arguments, **options: run_import(OLLAMA, tmp_path / "cache", *arguments, **options)


@pytest.fixture
def folder(tmp_path):
    return safetensors_folder(tmp_path / "Tiny-1B-Instruct")


@pytest.fixture
def hub(folder, monkeypatch):
    with FakeHub(contents(folder)) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        yield hub


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_chat_model_gets_its_pre_tokenizer_template_and_stop_words(bring, ollama, folder, tmp_path):
    imported = bring(folder)
    draft, final = ollama.created
    (digest,) = final["files"].values()
    (tmp_path / "final").write_bytes(ollama.blobs[digest])
    assert read_header(tmp_path / "final").text("tokenizer.ggml.pre") == "smollm"
    assert draft["quantize"] == "q8_0"
    assert final["parameters"] == {"stop": ["<|im_start|>", "<|im_end|>"]}
    assert (imported.chat_format, imported.warnings) == ("ChatML", ())
    assert list(ollama.models) == ["tiny:1b"]


def test_an_embedder_keeps_its_pooling_folder_and_its_precision(bring, ollama, tmp_path):
    folder = safetensors_folder(tmp_path / "embedder", chat_template=None)
    (folder / "modules.json").write_text("[]")
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text("{}")
    assert bring(folder).warnings == ()
    assert "1_Pooling/config.json" in ollama.created[0]["files"]
    assert "quantize" not in ollama.created[0]


def test_importing_again_does_nothing_until_a_file_changes(bring, ollama, folder):
    assert [bring(folder, "mine").changed for _ in range(2)] == [True, False]
    assert len(ollama.created) == 2
    (folder / "generation_config.json").write_text("{}")
    assert bring(folder, "mine").changed


def test_another_model_is_replaced_only_when_it_is_named(bring, ollama, folder):
    ollama.models["tiny:1b"] = "pulled"
    with pytest.raises(UsageError, match="--name tiny:1b"):
        bring(folder)
    assert ollama.models == {"tiny:1b": "pulled"}
    assert bring(folder, "tiny:1b").changed


def test_a_server_whose_files_are_out_of_reach_is_left_without_a_garbling_model(bring, ollama, folder):
    ollama.converted.unlink()
    with pytest.raises(UsageError, match="server's machine"):
        bring(folder)
    assert ollama.models == {}


@pytest.mark.parametrize(
    ("traits", "warning"),
    [
        ({"chat_template": "{{ strange }}"}, "chat template is none of"),
        ({"chat_template": None}, "no chat template"),
        ({"chat_template": AGENTIC + "<function="}, "loses the model's native tool calls."),
        (
            {"chat_template": "<start_of_turn><end_of_turn>{% if tools or enable_thinking %}"},
            "loses the model's native tool calls and thinking.",
        ),
        ({"pre_tokenizer": {"type": "Punctuation"}}, "may garble white space"),
    ],
)
def test_what_is_not_recognised_is_said_every_time(bring, tmp_path, traits, warning):
    folder = safetensors_folder(tmp_path / "odd", **traits)
    for _ in range(2):
        (said,) = bring(folder).warnings
        assert warning in said


def test_json_with_a_byte_order_mark_reads_like_clean_json(bring, ollama, folder):
    clean = (folder / "tokenizer.json").read_bytes()
    (folder / "tokenizer.json").write_bytes(codecs.BOM_UTF8 + clean)
    assert bring(folder).pre_tokenizer == "smollm"
    assert ollama.blobs[ollama.created[0]["files"]["tokenizer.json"]] == clean


def test_only_a_models_own_files_are_downloaded_and_none_is_left_behind(bring, folder, hub, tmp_path):
    others = {"../config.json": b"{}", "pytorch_model.bin": b"x", "onnx/model.safetensors": b"x"}
    hub.files |= others
    assert [bring("org/Tiny").changed for _ in range(2)] == [True, False]
    assert sorted(name for name, _ in hub.downloads) == sorted(contents(folder))
    assert not list(tmp_path.glob("cache/**/*.safetensors"))


def test_two_imports_never_write_one_download(bring, folder, hub, tmp_path):
    with FileLock(tmp_path / "cache/downloads/org--Tiny.lock"), pytest.raises(UsageError, match="already"):
        bring("org/Tiny")


def test_quantize_picks_among_ready_made_gguf_files(bring, ollama, tmp_path):
    (tmp_path / "ready").mkdir()
    for name in ("tiny-Q4_K_M.gguf", "tiny-Q5_0.gguf"):
        gguf_file(tmp_path / "ready" / name)
    with pytest.raises(UsageError, match="several GGUF"):
        bring(tmp_path / "ready")
    assert bring(tmp_path / "ready", quantize="Q4_K_M").chat_format == "ChatML"
    assert list(ollama.created[0]["files"]) == ["tiny-Q4_K_M.gguf"]
    assert "quantize" not in ollama.created[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", None, "no config.json"),
        ("tokenizer.json", None, "no tokenizer.json"),
        ("model.safetensors", None, "neither"),
        ("tokenizer.json", "{", "not valid JSON"),
        ("tokenizer_config.json", "[]", "not a JSON object"),
    ],
)
def test_a_damaged_folder_is_refused_before_anything_is_sent(bring, ollama, folder, name, content, message):
    (folder / name).unlink()
    if content:
        (folder / name).write_text(content)
    with pytest.raises(UsageError, match=message):
        bring(folder)
    assert ollama.blobs == {}


@pytest.mark.parametrize("source", ["", "nowhere", "./no/such/folder", "a/b/c"])
def test_a_source_that_is_nothing_is_refused(bring, source):
    with pytest.raises(UsageError, match="not a folder"):
        bring(source)


@pytest.mark.parametrize("options", [{"name": "two words"}, {"quantize": "q9"}])
def test_a_bad_option_is_refused(bring, folder, options):
    with pytest.raises(UsageError, match="is not a"):
        bring(folder, **options)


@pytest.mark.parametrize(
    ("last_line", "error", "message"),
    [
        ({"error": "unsupported architecture"}, UsageError, "unsupported architecture"),
        ({"status": "converting model"}, BackendError, "stopped before"),
    ],
)
def test_a_conversion_that_does_not_succeed_is_reported(bring, ollama, folder, last_line, error, message):
    ollama.create.side_effect = [ndjson(last_line)]
    with pytest.raises(error, match=message):
        bring(folder)


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("SmolLM2-1.7B-Instruct", "smollm2:1.7b"),
        ("gemma-3-270m-it", "gemma-3:270m"),
        ("Qwen2.5-Coder-7B-Instruct-Q4_K_M", "qwen2.5-coder:7b-q4_k_m"),
        ("all-MiniLM-L6-v2", "all-minilm-l6-v2"),
        ("My model (copy)", "my-model-copy"),
    ],
)
def test_default_names_follow_ollamas_style(title, name):
    assert default_name(title) == name
