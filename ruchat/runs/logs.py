"""Structured logs on standard error: RUCHAT_LOG sets the level, and RUCHAT_LOG_FORMAT=json the form."""

import logging
import os
import sys

from ruchat.core.context import Context
from ruchat.core.errors import UsageError
from ruchat.core.events import Event, Noted

LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}
_SPELLINGS = {"trace": "debug", "warn": "warning"}
_BULKY = {
    "spec",
    "request",
    "reply",
    "arguments",
    "result",
    "places",
    "outcome",
    "candidate",
    "dialogue",
    "rules",
    "documents",
    "targets",
    "other_failures",
    "judgement",
    "output",
    "summary",
}


class EventLog:
    """Logs every event of a run. Code and prompts appear only at the debug level."""

    def __init__(self, level: int, *, as_json: bool) -> None:
        import structlog  # slow to import, and most runs log nothing

        self.as_json = as_json
        self._left_out = {"kind", "version"} | (set() if level == logging.DEBUG else _BULKY)
        renderer = (
            structlog.processors.JSONRenderer()
            if as_json
            else structlog.processors.KeyValueRenderer(key_order=["timestamp", "level", "event"])
        )
        self._logger = structlog.wrap_logger(
            structlog.PrintLogger(sys.stderr),
            processors=[
                structlog.processors.add_log_level,
                structlog.processors.TimeStamper(fmt="iso"),
                renderer,
            ],
            wrapper_class=structlog.make_filtering_bound_logger(level),
        )

    @classmethod
    def from_environment(cls) -> "EventLog | None":
        level, form = (
            os.environ.get(name, "").strip().lower() for name in ("RUCHAT_LOG", "RUCHAT_LOG_FORMAT")
        )
        level = _SPELLINGS.get(level, level) or ("info" if form == "json" else "off")
        if level not in (*LEVELS, "off"):
            raise UsageError(f"RUCHAT_LOG={level} is not a level.", f"Use one of: {', '.join(LEVELS)}, off.")
        if form not in ("", "text", "json"):
            raise UsageError(f"RUCHAT_LOG_FORMAT={form} is not a format.", "Use text or json.")
        return None if level == "off" else cls(LEVELS[level], as_json=form == "json")

    def event(self, event: Event, context: Context) -> None:
        level = logging.WARNING if isinstance(event, Noted) and event.level == "warning" else logging.INFO
        fields = event.model_dump(mode="json", exclude=self._left_out | {"level"})
        self._logger.log(level, event.kind, run=context.spec.id, **fields)

    def notice(self, text: str) -> None:
        self._logger.warning("notice", text=text)
