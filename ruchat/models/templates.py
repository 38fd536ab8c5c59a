"""What a model's own Jinja chat template shows that it can do. The template is read, and never run."""

from ruchat.core.text import regex

_TOOLS = regex(r"tool_calls?\b|\{%[^%]*\btools\b")
_THINKING = regex(r"enable_thinking|\[THINK\]|<\|channel\|>")


def takes_tools(template: str) -> bool:
    return _TOOLS.search(template) is not None


def thinks(template: str) -> bool:
    """A model that does not think may still have a template that strips thoughts from earlier turns."""
    return bool(_THINKING.search(template)) or "<think>" in template.rpartition("add_generation_prompt")[2]
