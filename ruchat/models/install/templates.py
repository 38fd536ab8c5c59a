"""Chat formats, told by the control tokens in a model's Jinja template and written out for Ollama."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ChatFormat:
    name: str
    markers: tuple[str, ...]  # all of them appear in the model's own template; each also stops a reply
    opening: str  # of a turn; ROLE stands for the speaker
    closing: str
    assistant: str = "assistant"
    system: str = "system"

    def ollama_template(self) -> str:
        """Adds no system prompt, and leaves a final assistant turn open so that a prefill is continued."""
        system, user, assistant = (
            self.opening.replace("ROLE", role) for role in (self.system, "user", self.assistant)
        )
        return (
            "{{ range $i, $_ := .Messages }}{{ $last := eq (len (slice $.Messages $i)) 1 }}"
            '{{ if eq .Role "assistant" }}'
            + (assistant + "{{ .Content }}{{ if not $last }}" + self.closing + "{{ end }}")
            + "{{ else }}"
            + ('{{ if eq .Role "system" }}' + system + "{{ else }}" + user + "{{ end }}")
            + ("{{ .Content }}" + self.closing + "{{ if $last }}" + assistant + "{{ end }}")
            + "{{ end }}{{ end }}"
        )


# The first match wins, so a format comes before any whose markers it includes.
FORMATS = (
    ChatFormat(
        "Phi-4", ("<|im_start|>", "<|im_sep|>", "<|im_end|>"), "<|im_start|>ROLE<|im_sep|>", "<|im_end|>"
    ),
    ChatFormat("ChatML", ("<|im_start|>", "<|im_end|>"), "<|im_start|>ROLE\n", "<|im_end|>\n"),
    ChatFormat(
        "Llama 3",
        ("<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"),
        "<|start_header_id|>ROLE<|end_header_id|>\n\n",
        "<|eot_id|>",
    ),
    ChatFormat(
        "Gemma",
        ("<start_of_turn>", "<end_of_turn>"),
        "<start_of_turn>ROLE\n",
        "<end_of_turn>\n",
        assistant="model",
        system="user",
    ),
    ChatFormat("Phi-3", ("<|user|>", "<|assistant|>", "<|end|>"), "<|ROLE|>\n", "<|end|>\n"),
)


def chat_format(jinja_template: str) -> ChatFormat | None:
    return next((known for known in FORMATS if all(mark in jinja_template for mark in known.markers)), None)
