"""Warnings, and failures that end a command. Expected failures inside a run are values, not exceptions."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_on_warning = ContextVar[Callable[[str], object]]("on_warning", default=lambda text: None)


def warn(text: str) -> None:
    """Of something that was read with a doubt, or passed over. Whoever is listening tells the user."""
    _on_warning.get()(text)


@contextmanager
def warnings_to(listener: Callable[[str], object]) -> Iterator[None]:
    token = _on_warning.set(listener)
    try:
        yield
    finally:
        _on_warning.reset(token)


class RuchatError(Exception):
    """Has a `cause` and a `remedy`, both in words for a user."""

    hints: tuple[str, ...] = ()

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause
        self.remedy = remedy


class UsageError(RuchatError):
    """The call, the configuration or the machine's set-up is wrong."""


class CannotCheckError(UsageError):
    """The environment keeps the checks from running, so no change could be verified."""

    def __init__(self, cause: str, hints: Iterable[str]) -> None:
        super().__init__(cause, "Mend that and resume the run, or start one with --no-check.")
        self.hints = tuple(dict.fromkeys(hints))


class StorageError(UsageError):
    """The disk is full, or cannot be written."""


class ServerDownError(UsageError):
    """No working model server answers at the address."""


def storage_error(error: OSError) -> StorageError:
    failures = error.args[0] if error.args and isinstance(error.args[0], list) else []  # of copying a folder
    said = re.sub(r"^\[Errno \d+\] ", "", str(failures[0][-1] if failures else error))
    return StorageError(f"{said}.", "Check the free disk space and the permissions.")


class BackendError(RuchatError):
    """The model server cannot be reached, or keeps failing."""


class OutOfMemoryError(BackendError):
    """The server cannot hold the model with a window of this size."""


class PromptTooLargeError(RuchatError):
    """A prompt does not fit the model's window."""

    window: int = 0  # what the server really has, where that is less than was asked for


class ForbiddenPathError(RuchatError):
    """A path that no tool or edit may read or write."""
