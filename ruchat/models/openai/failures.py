"""What a /v1 server's refusal means. Each words it in its own way, and under its own status."""

from ruchat.core.chat import ChatRequest
from ruchat.core.errors import BackendError, UsageError
from ruchat.core.text import regex
from ruchat.models.openai.api import KEY_HINT, KEY_REFUSED
from ruchat.models.openai.dialects import Dialect
from ruchat.models.server import MissingModelError, NoToolsError, Piece, TransientError, overflow_error

OVERFLOW = regex(
    r"(?i)context.{0,40}(exceed|overflow)|(exceeds?|longer than|greater than|reached).{0,40}context"
    r"|maximum (context|model) length|(prompt|input).{0,30}too (long|large)"
)
_WINDOW = regex(r"(?i)(?:context (?:size \(|length (?:is|of) (?:only )?)|n_ctx: ?|model length of )([0-9]+)")
_NO_TOOLS = regex(r"(?i)tool-call-parser|requires --jinja|does not support tools")
_MALFORMED_CALL = regex(r"(?i)failed to parse (input|tool.?call)|does not match the expected|invalid diff")
_NO_MEMORY = regex(r"(?i)out of memory|insufficient (memory|system resources)|(failed|unable) to allocate")
_NO_MODEL = regex(r"(?i)model.{0,200}(not found|does not exist)|invalid model|no models loaded")
_TRY_LATER = (408, 429)


def failure(request: ChatRequest, dialect: Dialect, status: int, complaint: str) -> Piece:
    """Raises unless the fault is the model's."""
    server, model = dialect.name, request.model
    if status >= 500 and _MALFORMED_CALL.search(complaint):  # first, since it may quote anything
        return Piece(ending="malformed", complaint=complaint)
    if status in KEY_REFUSED:
        raise UsageError(f"{server} refused the key ({status}: {complaint}).", KEY_HINT)
    if OVERFLOW.search(complaint):
        stated = _WINDOW.search(complaint)
        raise overflow_error(request, dialect.window_hint, int(stated[1]) if stated else 0)
    if request.tools and _NO_TOOLS.search(complaint):
        raise NoToolsError(f"{server} takes no tools for {model} ({complaint}).")
    if _NO_MEMORY.search(complaint):  # a smaller request would not shrink the server's window
        raise BackendError(
            f"{server} has too little memory for {model} ({complaint}).",
            "Free some memory, or start it with a smaller window or model.",
        )
    if _NO_MODEL.search(complaint):
        raise MissingModelError(f"{server} no longer has {model} ({complaint}).", dialect.install_hint)
    if status < 500 and status not in _TRY_LATER:
        raise UsageError(
            f"{server} refused the request for {model} ({status}: {complaint}).",
            "Check the model's options in your settings, and the server's log.",
        )
    raise TransientError(complaint or f"status {status}")
