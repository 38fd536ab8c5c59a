"""Tiny models with random weights, as safetensors and as GGUF."""

import json
import struct

import gguf
import numpy as np

CHATML = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
# In the manner of Qwen3's: JSON calls in tags, and thinking that can be switched off.
AGENTIC = """\
{%- if tools %}{{ '<|im_start|>system\\n' }}{% for tool in tools %}{{ tool | tojson }}{% endfor %}
{{- '<|im_end|>\\n' }}{% endif %}
{%- for m in messages %}{{ '<|im_start|>' + m.role + '\\n' }}
{%- if m.reasoning_content %}{{ '<think>\\n' + m.reasoning_content + '\\n</think>\\n\\n' }}{% endif %}
{{- m.content or '' }}
{%- for call in m.tool_calls or [] %}
{{- '<tool_call>\\n{"name": "' + call.function.name + '", "arguments": ' }}
{{- call.function.arguments | tojson }}{{ '}\\n</tool_call>' }}{% endfor %}
{{- '<|im_end|>\\n' }}{% endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}
{%- if enable_thinking is false %}{{ '<think>\\n\\n</think>\\n\\n' }}{% endif %}{% endif %}"""
DIGITS_THEN_WORDS = {
    "type": "Sequence",
    "pretokenizers": [
        {"type": "Digits", "individual_digits": True},
        {"type": "ByteLevel", "use_regex": True},
    ],
}
_WIDTH = 64


def safetensors_folder(folder, chat_template=CHATML, pre_tokenizer=DIGITS_THEN_WORDS):
    """A one-layer Llama whose tokens are the bytes, and runs of two and three spaces."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens = [*map(chr, printable), *(chr(256 + n) for n in range(256 - len(printable))), "ĠĠ", "ĠĠĠ"]
    settings = {
        "config.json": {
            "architectures": ["LlamaForCausalLM"],
            "hidden_size": _WIDTH,
            "intermediate_size": _WIDTH,
            "max_position_embeddings": 512,
            "num_attention_heads": 2,
            "num_hidden_layers": 1,
            "num_key_value_heads": 2,
            "rms_norm_eps": 1e-5,
            "vocab_size": len(tokens) + 1,
        },
        "tokenizer.json": {
            "added_tokens": [{"id": len(tokens), "content": "<|im_end|>", "special": True}],
            "pre_tokenizer": pre_tokenizer,
            "model": {"vocab": {token: n for n, token in enumerate(tokens)}, "merges": ["Ġ Ġ", "ĠĠ Ġ"]},
        },
        "tokenizer_config.json": {"chat_template": chat_template, "eos_token": "<|im_end|>"},
    }
    folder.mkdir(parents=True)
    for name, content in settings.items():
        (folder / name).write_text(json.dumps(content))
    (folder / "model.safetensors").write_bytes(_safetensors(_shapes(len(tokens) + 1)))
    return folder


def gguf_file(path, chat_template=CHATML, alignment=None):
    writer = gguf.GGUFWriter(path, "llama")
    if alignment:
        writer.add_custom_alignment(alignment)
    writer.add_token_list(["a", "bb", "é"])
    writer.add_token_scores([0.0, 1.0, 2.0])
    writer.add_tokenizer_pre("default")
    writer.add_chat_template(chat_template)
    writer.add_tensor("first", np.arange(15, dtype=np.float32).reshape(3, 5))
    writer.add_tensor("second", np.arange(7, dtype=np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _shapes(vocabulary):
    square = [f"self_attn.{part}_proj" for part in "qkvo"] + [f"mlp.{p}_proj" for p in ("gate", "up", "down")]
    return {
        "model.embed_tokens": (vocabulary, _WIDTH),
        "model.norm": (_WIDTH,),
        "model.layers.0.input_layernorm": (_WIDTH,),
        "model.layers.0.post_attention_layernorm": (_WIDTH,),
        **{f"model.layers.0.{name}": (_WIDTH, _WIDTH) for name in square},
    }


def _safetensors(shapes):
    random, index, data = np.random.default_rng(0), {}, b""
    for name, shape in shapes.items():
        values = random.normal(0, 0.1, shape).astype("<f2").tobytes()
        offsets = [len(data), len(data) + len(values)]
        index[f"{name}.weight"] = {"dtype": "F16", "shape": shape, "data_offsets": offsets}
        data += values
    header = json.dumps(index).encode()
    return struct.pack("<Q", len(header)) + header + data
