"""What the doctor has to say."""

from typing import Literal

from ruchat.core.data import Frozen
from ruchat.core.errors import RuchatError


class Note(Frozen):
    topic: str
    status: Literal["ok", "warning", "error"] = "ok"
    detail: str
    remedy: str = ""


def warning(topic: str, detail: str, remedy: str) -> Note:
    return Note(topic=topic, status="warning", detail=detail, remedy=remedy)


def failure(topic: str, error: RuchatError) -> Note:
    return Note(topic=topic, status="error", detail=error.cause, remedy=error.remedy)
