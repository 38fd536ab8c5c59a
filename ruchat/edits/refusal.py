"""Stops an edit at any depth. `patch` turns the stop into a value, so none leaves this package."""

from collections.abc import Sequence

from ruchat.core.patches import Refusal, RefusalKind

_EXCERPT_LINES = 12
_EXCERPT_WIDTH = 160
_MESSAGE_LENGTH = 2_400


class RefusedError(Exception):
    def __init__(self, kind: RefusalKind, message: str) -> None:
        super().__init__(message)
        printable = message[:_MESSAGE_LENGTH].encode(errors="replace").decode()
        self.refusal = Refusal(kind=kind, message=printable)


def excerpt(lines: Sequence[str], start: int, end: int) -> str:
    """Lines as a model can copy them: fenced, and without numbers."""
    start = max(start, 0)
    text = "\n".join(line[:_EXCERPT_WIDTH] for line in lines[start : min(end, start + _EXCERPT_LINES)])
    fence = "````" if "```" in text else "```"
    return f"{fence}\n{text}\n{fence}"
