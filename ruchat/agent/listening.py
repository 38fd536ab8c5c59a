"""Passes a reply on while it is written, with its thinking told apart."""

from collections.abc import Callable
from dataclasses import dataclass

from ruchat.agent.recorder import Observer
from ruchat.core.chat import ChatRequest, Listener, Reply


@dataclass
class Listening:
    """A server asks where the answer ends after each piece of it. Any other piece was thinking."""

    observer: Observer
    request: ChatRequest
    count_tokens: Callable[[str], int]
    end_of_answer: Callable[[str], int | None]
    is_shown: bool  # the reply is for the user
    _held: str = ""
    _used: int = 0  # tokens of the window

    @property
    def listener(self) -> Listener:
        return Listener(self._on_text, self.observer.on_notice, self._on_answer)

    def end(self, reply: Reply | None) -> None:
        self._pass_on(is_thinking=not (reply and reply.text))

    def _on_text(self, text: str) -> None:
        self._pass_on(is_thinking=True)
        if not self._used:
            self._used = sum(self.count_tokens(each.content) for each in self.request.messages)
        self._held, self._used = text, self._used + 1

    def _on_answer(self, text: str) -> int | None:
        self._pass_on(is_thinking=False)
        if self.is_shown:
            self.observer.on_answer(text)
        return self.end_of_answer(text)

    def _pass_on(self, *, is_thinking: bool) -> None:
        if text := self._held:
            self._held, share = "", min(self._used / self.request.window, 1.0)
            self.observer.on_text(self.request.role, text, is_thinking=is_thinking, window_share=share)
