"""One reply while it is being written."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Literal

from ruchat.core.chat import ChatRequest, Listener, Reply, SplitReply, ToolCall, split_reasoning
from ruchat.models.request import prompt_text, with_prefill
from ruchat.models.server import Piece
from ruchat.models.tokens import Tokenizer, map_strings

_PROBE = 48
_LONGEST_CYCLE = 4000
_FEWEST_CYCLES = 4
_SHORTEST_LOOP = 600  # characters; honest code, such as a small table of zeros, repeats for less
_CANDIDATES = 16
_LEAST_ROOM, _LONGEST_TOKEN = 500_000, 32  # characters; a server that sends more ignores its limit

Ending = Literal["complete", "length", "looping", "overthought", "malformed", "oversized"]

_TEMPLATE_TOKENS = 5  # around each message
_SHORTEST_ECHO = 8
_STUTTER = 28  # a server may hang up without a word after about 30 equal tokens


def is_looping(text: str, prompt: str) -> bool:
    """Whether the text ends in one passage over and over, and is not just copying that from the prompt."""
    if len(text) < _SHORTEST_LOOP:
        return False
    probe, found = text[-_PROBE:], len(text) - _PROBE
    earliest = max(found - _LONGEST_CYCLE, 0)
    for _ in range(_CANDIDATES):
        found = text.rfind(probe, earliest, found + _PROBE - 1)
        if found < 0:
            break
        cycle = len(text) - _PROBE - found
        span = max(cycle * _FEWEST_CYCLES, _SHORTEST_LOOP)
        tail = text[-span:]
        if len(tail) == span and tail[cycle:] == tail[:-cycle]:
            return tail not in prompt
    return False


@dataclass(frozen=True)
class Completion:
    """What the model wrote in one try, and how that ended."""

    reply: Reply
    ending: Ending
    has_answer: bool  # more than thinking and the prefill
    complaint: str = ""  # the server's, about a malformed call


@dataclass
class ReplyBuffer:
    request: ChatRequest  # as it was sent
    tokenizer: Tokenizer
    listener: Listener
    _thought_tokens: int = 0
    _content: str = ""
    _thinking: str = ""
    _calls: list[ToolCall] = field(default_factory=list)
    _length: int | None = None  # where the listener said that the answer ends
    _last: Piece = field(default_factory=Piece)
    _equal_pieces: int = 0

    def __post_init__(self) -> None:
        self._prompt = prompt_text(self.request)
        tokens = self.request.max_tokens + self.request.thinking_tokens
        self._room = max(_LEAST_ROOM, _LONGEST_TOKEN * tokens)
        self._prefill = self.tokenizer.control.restore(self.request.prefill)

    def add(self, piece: Piece) -> Ending | None:
        """None while there is more to wait for."""
        new = piece.thinking + piece.text
        self._room -= len(new) + sum(len(call.as_json()) for call in piece.tool_calls)
        if self._room < 0 or piece.ending == "oversized":
            self._content = self._thinking = ""
            return "oversized"
        same = new.strip() == (self._last.thinking + self._last.text).strip()
        self._equal_pieces = self._equal_pieces + 1 if same else 1
        self._last = piece
        self._prefill = "" if piece.is_whole else self._prefill
        self._thinking += piece.thinking
        self._content += piece.text
        for call in piece.tool_calls:
            arguments = map_strings(self.tokenizer.control.restore, call.arguments)
            self._calls.append(ToolCall(name=call.name, arguments=arguments, id=call.id or self._call_id()))
        if new:
            self.listener.on_text(new)
        if piece.text and self._reached_end_of_answer():
            return "complete"
        if piece.ending:
            return piece.ending
        if self.request.thinking_tokens and new and not self._has_answer():
            self._thought_tokens += self.tokenizer.count(new)
            if self._thought_tokens > self.request.thinking_tokens:
                return "overthought"
        return "looping" if is_looping(self._content or self._thinking, self._prompt) else None

    @property
    def is_stuttering(self) -> bool:
        return self._equal_pieces >= _STUTTER

    def end(self, ending: Ending) -> Completion:
        thinking, answer = self._split()
        text = answer[: self._length]
        # A schema allows white space after the JSON, so a whole document can still run into the limit.
        whole_json = self.request.json_schema is not None and is_json(text)
        calls = "".join(call.as_json() for call in self._calls)
        reply = Reply(
            text=text,
            thinking="\n".join(filter(None, [self._thinking, thinking])),
            tool_calls=tuple(self._calls),
            cut_off=ending != "complete" and not whole_json,
            prompt_tokens=self._prompt_tokens(),
            output_tokens=self._last.output_tokens
            or self.tokenizer.count(self._thinking + self._content + calls),
        )
        return Completion(reply, ending, self._has_answer(), self._last.complaint)

    def _call_id(self) -> str:
        """The same in every run, and new in each turn. Some templates insist on nine characters."""
        return hashlib.sha256(f"{len(self._calls)} {self._prompt}".encode(errors="replace")).hexdigest()[:9]

    def _has_answer(self) -> bool:
        return bool(self._calls) or self._split().answer.strip() != self._prefill.strip()

    def _reached_end_of_answer(self) -> bool:
        answer = self._split().answer
        may_be_echo = self._prefill.startswith(self._content)
        if answer != self._prefill and not may_be_echo:
            self._length = self.listener.end_of_answer(answer)
        return self._length is not None

    def _split(self) -> SplitReply:
        """Control tokens are restored last, so that a tag copied from code never marks reasoning."""
        prefill = self.tokenizer.control.defuse(self._prefill)
        continues = prefill and not self._content.lstrip().startswith("<think")
        thinking, new = SplitReply("", self._content) if continues else split_reasoning(self._content)
        if len(prefill) >= _SHORTEST_ECHO:
            new = new.removeprefix(prefill)  # a template that closes the turn makes the model start again
        return SplitReply(thinking, self.tokenizer.control.restore(prefill + new))

    def _prompt_tokens(self) -> int:
        """Only the last piece of a stream has counts, and a stream that is ended early never gets there."""
        template = _TEMPLATE_TOKENS * len(with_prefill(self.request))
        reported = self._last.prompt_tokens
        if reported > template:
            self.tokenizer.estimate.correct(self._prompt, reported - template)
        return reported or self.tokenizer.count(self.tokenizer.control.restore(self._prompt)) + template


def is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False
