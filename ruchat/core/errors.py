"""Failures that end a command. Expected failures inside a run are values, not exceptions."""


class RuchatError(Exception):
    """Has a `cause` and a `remedy`, both in words for a user."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause
        self.remedy = remedy


class UsageError(RuchatError):
    """The call, the configuration or the machine's set-up is wrong."""


class StorageError(UsageError):
    """The disk is full, or cannot be written."""


class ServerDownError(UsageError):
    """No working model server answers at the address."""


class BackendError(RuchatError):
    """The model server cannot be reached, or keeps failing."""


class OutOfMemoryError(BackendError):
    """The server cannot hold the model with a window of this size."""


class PromptTooLargeError(RuchatError):
    """A prompt does not fit the model's window."""

    window: int = 0  # what the server really has, where that is less than was asked for


class ForbiddenPathError(RuchatError):
    """A path that no tool or edit may read or write."""
