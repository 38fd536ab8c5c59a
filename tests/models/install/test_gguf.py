import gguf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ruchat.core.errors import UsageError
from ruchat.models.install.gguf import read_header
from tests.support.weights import gguf_file

PRE_TOKENIZER_KEY = "tokenizer.ggml.pre"


@given(text=st.text(max_size=80), alignment=st.sampled_from([None, 8, 64]))
def test_changing_a_setting_changes_nothing_else(tmp_path_factory, text, alignment):
    folder = tmp_path_factory.mktemp("gguf")
    original = gguf_file(folder / "old.gguf", alignment=alignment)
    blob = read_header(original).with_text(PRE_TOKENIZER_KEY, text)
    (folder / "new.gguf").write_bytes(blob.head + original.read_bytes()[blob.offset :])

    def contents(path):
        reader = gguf.GGUFReader(path)
        settings = {key: field.contents() for key, field in reader.fields.items()}
        return settings | {tensor.name: tensor.data.tolist() for tensor in reader.tensors}

    assert contents(folder / "new.gguf") == contents(original) | {PRE_TOKENIZER_KEY: text}


def test_only_text_settings_read_as_text(tmp_path):
    header = read_header(gguf_file(tmp_path / "a.gguf"))
    assert [header.text(key) for key in (PRE_TOKENIZER_KEY, "tokenizer.ggml.tokens", "absent")] == [
        "default",
        None,
        None,
    ]


def test_a_header_cut_anywhere_is_refused(tmp_path):
    whole = read_header(gguf_file(tmp_path / "a.gguf")).data
    for length in range(len(whole)):
        (tmp_path / "cut.gguf").write_bytes(whole[:length])
        with pytest.raises(UsageError, match="not a usable GGUF"):
            read_header(tmp_path / "cut.gguf")
