"""A run's visits to stages, as OpenTelemetry spans with no code or prompt, or as a page with no script."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import httpx
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ruchat import __version__
from ruchat.core import events as e
from ruchat.core.context import Context
from ruchat.core.errors import UsageError
from ruchat.core.events import ModelAnswered, ToolRan
from ruchat.core.result import EXIT_CODES, Result, output_of
from ruchat.core.text import diff_role, plain
from ruchat.runs.diagnosis import diagnose
from ruchat.runs.history import RunRecord

_CLOSING = (e.StageFinished, e.Continued, e.Delegated, e.Denied, e.BudgetSpent)
_FROM_OUTSIDE = (e.StageStarted, e.RunEnded, e.RunResumed, e.Told, e.WindowShrank)

_PATH = "/v1/traces"
_INTERNAL, _ERROR = 1, 2


@dataclass
class Visit:
    """One that was interrupted and resumed is still one."""

    context: Context  # at its start
    began: float  # in active seconds of the run
    ended: float
    seq: int
    events: list[e.Event] = field(default_factory=list)

    @property
    def stage(self) -> str:
        return self.context.position.stage

    @property
    def calls(self) -> list[e.ModelAnswered]:
        return [event for event in self.events if isinstance(event, e.ModelAnswered)]

    @property
    def tokens(self) -> int:
        return sum(call.reply.prompt_tokens + call.reply.output_tokens for call in self.calls if call.reply)

    @property
    def ending(self) -> str:
        match self.events[-1:]:
            case [e.StageFinished(signal=signal)]:
                return signal
            case [e.Continued() | e.Delegated() | e.Denied() | e.BudgetSpent() as last]:
                return last.kind.replace("_", " ")
        return "unfinished"

    @property
    def output(self) -> str:
        return output_of(self.events)


def visits_of(record: RunRecord) -> list[Visit]:
    visits: list[Visit] = []
    is_open = False
    for entry in record.entries:
        event = entry.event
        if isinstance(event, e.StageStarted) and not is_open:
            visits.append(Visit(entry.context, event.elapsed, event.elapsed, entry.seq))
            is_open = True
        elif isinstance(event, e.StageStarted) and not entry.context.is_mid_stage:
            visits[-1].context = entry.context  # it may have been told something since
        elif is_open and not isinstance(event, _FROM_OUTSIDE):
            visits[-1].events.append(event)
            visits[-1].ended = event.elapsed
            is_open = not isinstance(event, _CLOSING)
    return visits


def spans_of(record: RunRecord, result: Result, started: datetime) -> list[dict[str, Any]]:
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


def page_of(record: RunRecord, result: Result, diff: str) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"diff_role": diff_role, "output_of": output_of}
    page = environment.get_template("page.html").render(
        result=result,
        mood={0: "good", 3: "wait"}.get(EXIT_CODES[result.status], "bad"),
        visits=visits_of(record),
        total=max(record.context.usage.seconds, 0.001),
        findings=diagnose(record, result),
        guidance=record.context.guidance,
        diff=diff,
    )
    return plain(page)
