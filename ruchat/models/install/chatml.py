"""ChatML with tool calls as JSON in <tool_call> tags and thinking in <think> tags, as an Ollama template.

Ollama finds a model's capabilities, and the tags to parse, in the text around `.ToolCalls` and `.Thinking`.
"""

from ruchat.models.templates import takes_tools, thinks

_OTHER_CALL_FORMS = ("<function=", "<arg_key>")

_TOOL_LIST = (
    "{{ if .Tools }}{{ if .System }}\n\n{{ end }}# Tools\n\nThese functions are at your service:\n"
    '<tools>\n{{ range .Tools }}{"type": "function", "function": {{ json .Function }}}\n{{ end }}</tools>\n\n'
    "To call one, write:\n"
    '<tool_call>\n{"name": <function-name>, "arguments": <args-json-object>}\n</tool_call>{{ end }}'
)
_CALLS = (
    "{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>\n"
    '{"name": "{{ .Function.Name }}", "arguments": {{ json .Function.Arguments }}}\n'
    "</tool_call>{{ end }}{{ end }}"
)
_NO_THOUGHTS = "<think>\n\n</think>\n\n"
_THOUGHTS = (
    "{{ if .Thinking }}<think>\n{{ .Thinking }}\n</think>\n\n{{ else if $last }}" + _NO_THOUGHTS + "{{ end }}"
)
_THINKING_SWITCH = "{{ if and $.IsThinkSet (not $.Think) }}" + _NO_THOUGHTS + "{{ else }}<think>\n{{ end }}"


def keepable(jinja: str) -> tuple[str, ...]:
    """Of the model's capabilities, those that it has in these forms."""
    has_json_calls = "<tool_call>" in jinja and not any(mark in jinja for mark in _OTHER_CALL_FORMS)
    kept = {"tools": takes_tools(jinja) and has_json_calls, "thinking": thinks(jinja) and "<think>" in jinja}
    return tuple(name for name, is_kept in kept.items() if is_kept)


def template_keeping(capabilities: tuple[str, ...]) -> str:
    """Like the plain one, it adds no system prompt and leaves a final assistant turn open."""
    tools, thinking = "tools" in capabilities, "thinking" in capabilities
    return (
        ("{{ if or .System .Tools }}" if tools else "{{ if .System }}")
        + ("<|im_start|>system\n{{ .System }}" + _TOOL_LIST * tools + "<|im_end|>\n{{ end }}")
        + "{{ range $i, $_ := .Messages }}{{ $last := eq (len (slice $.Messages $i)) 1 }}"
        + '{{ if eq .Role "assistant" }}<|im_start|>assistant\n'
        + (
            _THOUGHTS * thinking
            + "{{ .Content }}"
            + _CALLS * tools
            + "{{ if not $last }}<|im_end|>\n{{ end }}"
        )
        + '{{ else }}{{ if eq .Role "user" }}<|im_start|>user\n{{ .Content }}<|im_end|>\n'
        + '{{ else if eq .Role "tool" }}<|im_start|>user\n'
        + "<tool_response>\n{{ .Content }}\n</tool_response><|im_end|>\n{{ end }}"
        + ("{{ if $last }}<|im_start|>assistant\n" + _THINKING_SWITCH * thinking + "{{ end }}")
        + "{{ end }}{{ end }}"
    )
