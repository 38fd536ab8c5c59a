"""Getting one usable reply from a model that garbles a tool call, thinks without end or runs out of room."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ruchat.core.chat import ChatRequest, Listener, Message, ModelFacts, Reply
from ruchat.core.spec import WORKABLE_WINDOW
from ruchat.models.reply import Completion
from ruchat.models.request import always_thinks, without_greed
from ruchat.models.server import NoToolsError, Placement

SMALLEST_WINDOW = 4096
_NATIVE_TRIES = 3
_TEXT_TRIES = 2
_FALLBACKS_TO_STAY = 2  # in a row; after that, calls are in text from the start
_GROWTH = 4  # steep, since each try writes the reply again from its start
_MOST_GROWTHS = 2
# Of the thinking budget: as asked; then hurried; then enough for a model that cannot be hurried.
_THINKING_SHARES = (1, 0.25, 2)
_KEPT_THOUGHTS = 4000  # characters
_SEED_STRIDE = 1009  # clear of the seeds that samples take

_GARBLED = "Your last reply could not be read as a tool call, so nothing was run: {complaint}.\n{advice}"
_CALL_AGAIN = "Make one call, with complete and correctly escaped arguments."
_WRITE_TEXT = "Reply in plain text, in the form that was asked for."
_THOUGHTS = "Your reasoning so far ended with:\n{thoughts}\n\n"
_HURRY = "There is no room for more thinking. Give your answer, or take your next step, now."


@dataclass
class Quirks:
    """What a model has shown of itself, which spares later questions the same failed tries."""

    thinks_anyway: bool = False
    overruns: int = 0  # in a row, of the thinking budget
    hurried_turns: int = 0  # still to come
    thinks_without_end: bool = False  # even the largest budget was not enough
    fallbacks: int = 0  # in a row, on calls in text


class Window:
    """Of one model on one server. All roles share it, since each change reloads the model."""

    def __init__(self) -> None:
        self.limit: int | None = None
        self.is_users = False

    def size(self, request: ChatRequest) -> int:
        return min(request.window, self.limit or request.window)

    def shortfall(self, request: ChatRequest) -> int:
        """The size, where it is less than the request's; else zero."""
        return self.size(request) if self.size(request) < request.window else 0

    def hold_to(self, size: int) -> None:
        self.limit = min(size, self.limit or size)

    def step_below(self, size: int) -> bool:
        if self.is_users or size <= SMALLEST_WINDOW:
            return False
        self.hold_to(power_below(size))
        return True


def power_below(size: int) -> int:
    """The largest power of two that is less."""
    return 1 << ((size - 1).bit_length() - 1)


def unspilled_window(loaded: Placement, window: int, weights: int) -> int | None:
    """A smaller, workable window that would bring a model back on to the GPU, if it has spilled off."""
    spilled, cache = loaded.size_bytes - loaded.gpu_bytes, loaded.size_bytes - weights
    if not (loaded.gpu_bytes and 0 < spilled < cache):
        return None
    room = window * (cache - spilled) // cache
    return power_below(room + 1) if room >= WORKABLE_WINDOW else None


class Recovery:
    """The tries at one request. Each differs from all before it, and where it can, only at its end."""

    def __init__(
        self,
        request: ChatRequest,
        facts: ModelFacts,
        quirks: Quirks,
        window: Window,
        listener: Listener,
    ) -> None:
        self._request = request
        self._facts = facts
        self._quirks = quirks
        self._window = window
        self._notice = listener.on_notice
        self._replies: list[Reply] = []
        self._notes: list[str] = []
        self._cap = request.max_tokens
        self._growths = 0
        self._garbled = 0
        self._haste = 0  # an index into the thinking shares
        self._in_text = bool(request.tools) and quirks.fallbacks >= _FALLBACKS_TO_STAY
        if quirks.hurried_turns and request.thinking_tokens:
            quirks.hurried_turns -= 1
            self._haste = 1
            self._notes += [_HURRY] * quirks.thinks_anyway

    async def reply(
        self,
        send: Callable[[ChatRequest, ModelFacts], Awaitable[Completion]],
        measure: Callable[[ChatRequest, ModelFacts], int],
    ) -> Reply:
        """`measure` counts the tokens of a prompt."""
        while True:
            request, facts = self._varied(), self._served()
            expects_thinking = bool(request.thinking_tokens) and self._thinks(request)
            if expects_thinking:
                request = _with_thinking_room(request, self._window.size(request) - measure(request, facts))
            try:
                attempt = await send(request, facts)
            except NoToolsError as error:
                self._notice(f"{error.cause} Calls go in text instead.")
                self._in_text, self._quirks.fallbacks = True, _FALLBACKS_TO_STAY
                continue
            self._replies.append(attempt.reply)
            is_surprise = bool(request.thinking_tokens and attempt.reply.thinking) and not expects_thinking
            self._quirks.thinks_anyway |= is_surprise
            if not (remedy := self._remedy(attempt, request, is_surprise)):
                return self._close(attempt)
            self._notice(f"{facts.name} {remedy}.")

    def _varied(self) -> ChatRequest:
        request = self._request
        options = dict(request.options)
        if self._replies:
            seed = options.get("seed", 0)
            options["seed"] = (seed if isinstance(seed, int) else 0) + _SEED_STRIDE * len(self._replies)
        notes = (Message(role="user", content="\n\n".join(self._notes)),) if self._notes else ()
        changes = {
            "messages": request.messages + notes,
            "options": options,
            "max_tokens": self._cap,
            "think": request.think and not self._haste,
            "thinking_tokens": request.thinking_tokens
            and max(int(request.thinking_tokens * _THINKING_SHARES[self._haste]), 1),
        }
        request = request.model_copy(update=changes)
        return without_greed(request, self._facts) if self._garbled or self._quirks.thinks_anyway else request

    def _served(self) -> ModelFacts:
        """Without the capability, tools and calls are put into text."""
        kept = tuple(each for each in self._facts.capabilities if each != "tools" or not self._in_text)
        return self._facts.model_copy(update={"capabilities": kept})

    def _thinks(self, request: ChatRequest) -> bool:
        return request.think or self._quirks.thinks_anyway or always_thinks(self._facts)

    def _remedy(self, attempt: Completion, sent: ChatRequest, is_surprise: bool) -> str | None:
        """Prepares the next try and says what it is, if there is to be one."""
        reply = attempt.reply
        if attempt.ending == "malformed":
            return self._after_garbling(attempt)
        if attempt.ending == "oversized":
            self._notice(f"The reply of {self._facts.name} is far too large for its limit, and is refused.")
        if attempt.ending == "oversized" or not reply.cut_off:
            return None
        if is_surprise and attempt.ending == "length":
            return "thinks unasked; trying again with more tokens"
        if sent.thinking_tokens and reply.thinking and not attempt.has_answer:
            if attempt.ending == "length" and sent.tools:
                self._grow(reply)  # the server holds back a call that is cut, so only the thinking shows
            return self._after_overthinking(reply)
        if attempt.ending == "length" and self._grow(reply, beyond=sent.max_tokens):
            return f"was cut off; trying again with a limit of {self._cap:,} tokens"
        return None

    def _after_garbling(self, attempt: Completion) -> str | None:
        self._garbled += 1
        if self._garbled >= _NATIVE_TRIES + _TEXT_TRIES:
            self._notice(f"{self._facts.name} keeps writing malformed tool calls; this turn is lost.")
            return None
        self._grow(attempt.reply)  # a call that was cut by length is reported as malformed too
        falls_back = bool(self._request.tools) and not self._in_text and self._garbled >= _NATIVE_TRIES
        self._in_text |= falls_back
        advice = _CALL_AGAIN if self._request.tools and not self._in_text else _WRITE_TEXT
        self._notes.append(_GARBLED.format(complaint=attempt.complaint, advice=advice))
        return f"wrote a malformed tool call; asking {'for calls in text' if falls_back else 'again'}"

    def _after_overthinking(self, reply: Reply) -> str | None:
        if self._haste == 0:
            self._quirks.hurried_turns = 4**self._quirks.overruns - 1
            self._quirks.overruns += 1
        self._quirks.thinks_without_end |= self._haste + 1 == len(_THINKING_SHARES)
        if self._haste and self._quirks.thinks_without_end:
            return None
        self._haste += 1
        thoughts = reply.thinking[-_KEPT_THOUGHTS:]
        has_room = self._room(reply) - self._cap > len(thoughts)
        self._notes.append((_THOUGHTS.format(thoughts=thoughts) if has_room else "") + _HURRY)
        return "used up its thinking budget; asking for the answer"

    def _grow(self, reply: Reply, beyond: int = 0) -> bool:
        """False where the window has no more room than `beyond`, or than the last try had."""
        room = self._room(reply)
        if not self._request.may_grow or self._growths == _MOST_GROWTHS or room <= max(beyond, self._cap):
            return False
        self._growths += 1
        self._cap = min(self._cap * _GROWTH, room)
        return True

    def _room(self, reply: Reply) -> int:
        return self._window.size(self._request) - reply.prompt_tokens

    def _close(self, attempt: Completion) -> Reply:
        quirks = self._quirks
        if self._haste == 0 and attempt.reply.thinking and attempt.has_answer:
            quirks.overruns, quirks.thinks_without_end = 0, False
        if self._request.tools:
            quirks.fallbacks = quirks.fallbacks + 1 if self._in_text else 0
        reply = Reply(text="") if attempt.ending == "malformed" else attempt.reply
        totals = {
            "prompt_tokens": sum(each.prompt_tokens for each in self._replies),
            "output_tokens": sum(each.output_tokens for each in self._replies),
            "window": self._window.shortfall(self._request),
        }
        return reply.model_copy(update=totals)


def _with_thinking_room(request: ChatRequest, room: int) -> ChatRequest:
    """The server has one limit for thinking and answer. In a full window, the answer gets more."""
    budget = min(request.thinking_tokens, max(room - request.max_tokens, room // 3, 1))
    limit = max(min(request.max_tokens + budget, room), request.max_tokens)
    return request.model_copy(update={"thinking_tokens": budget, "max_tokens": limit})
