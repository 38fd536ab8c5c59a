"""A run as OpenTelemetry spans, in OTLP's JSON form. They hold names and counts, and no code or prompt."""

import hashlib
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import httpx

from ruchat import __version__
from ruchat.app.history import Record
from ruchat.app.recorder.visits import visits_of
from ruchat.core.errors import UsageError
from ruchat.core.events import ModelAnswered, ToolRan
from ruchat.core.result import EXIT_CODES, Result

_PATH = "/v1/traces"
_INTERNAL, _ERROR = 1, 2


def spans_of(record: Record, result: Result, started: datetime) -> list[dict[str, Any]]:
    """Their times are the run's start plus its active seconds, so waits do not show."""
    trace, spans = hashlib.sha256(f"{record.run} {started}".encode()).hexdigest()[:32], list[dict[str, Any]]()

    def add(name: str, parent: str, began: float, ended: float, facts: Mapping[str, str | int]) -> str:
        id = hashlib.sha256(f"{trace} {len(spans)}".encode()).hexdigest()[:16]
        start, end = (str(int((started.timestamp() + seconds) * 1e9)) for seconds in (began, ended))
        place = {"traceId": trace, "spanId": id, "parentSpanId": parent, "kind": _INTERNAL}
        times = {"startTimeUnixNano": start, "endTimeUnixNano": end}
        spans.append({"name": name, **place, **times, "attributes": _attributes(facts)})
        return id

    summary = {
        "ruchat.run": record.run,
        "ruchat.status": result.status,
        "ruchat.evidence": result.evidence or "",
    }
    root = add("ruchat run", "", 0, record.context.usage.seconds, summary)
    spans[0]["status"] = {"code": _ERROR} if EXIT_CODES[result.status] in (1, 2, 4) else {}
    for visit in visits_of(record):
        stage = add(visit.stage, root, visit.began, visit.ended, {"ruchat.signal": visit.ending})
        for event in visit.events:
            if isinstance(event, ModelAnswered) and event.reply:
                facts: dict[str, str | int] = {
                    "gen_ai.operation.name": "chat",
                    "gen_ai.agent.name": event.request.role,
                    "gen_ai.request.model": event.request.model,
                    "gen_ai.usage.input_tokens": event.reply.prompt_tokens,
                    "gen_ai.usage.output_tokens": event.reply.output_tokens,
                }
                add(f"chat {event.request.model}", stage, event.elapsed - event.seconds, event.elapsed, facts)
            elif isinstance(event, ToolRan):
                facts = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": event.tool}
                add(f"execute_tool {event.tool}", stage, event.elapsed - event.seconds, event.elapsed, facts)
    return spans


def send_spans(spans: list[dict[str, Any]], endpoint: str) -> None:
    url = (endpoint if "://" in endpoint else f"http://{endpoint}").rstrip("/").removesuffix(_PATH) + _PATH
    scope = {"scope": {"name": "ruchat", "version": __version__}, "spans": spans}
    resource = {"resource": {"attributes": _attributes({"service.name": "ruchat"})}, "scopeSpans": [scope]}
    remedy = "Name an OTLP/HTTP endpoint, such as http://localhost:4318."
    try:
        response = httpx.post(url, json={"resourceSpans": [resource]}, timeout=15, trust_env=False)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UsageError(f"The spans were not sent: {str(error) or type(error).__name__}.", remedy) from error
    if not response.is_success:
        raise UsageError(f"The collector answered {response.status_code}.", remedy)


def _attributes(facts: Mapping[str, str | int]) -> list[dict[str, Any]]:
    return [
        {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
        for key, value in facts.items()
    ]
