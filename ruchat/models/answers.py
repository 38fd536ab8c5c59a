"""Reading a server's JSON, whatever its protocol."""

import json

from pydantic import model_validator

from ruchat.core.data import Frozen
from ruchat.core.text import clip


class Lenient(Frozen):
    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, data: object) -> object:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return data


def error_text(body: str) -> str:
    """The server's complaint as one short line, whether or not it came as JSON."""
    try:
        complaint = json.loads(body)
    except ValueError:
        complaint = None
    for key in ("error", "message"):
        complaint = complaint.get(key, complaint) if isinstance(complaint, dict) else complaint
    return " ".join(clip(complaint if isinstance(complaint, str) else body, 300).split()).rstrip(".")
