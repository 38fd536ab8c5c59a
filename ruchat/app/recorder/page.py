"""A run as one page that needs no network and holds no script."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ruchat.app.history import Record
from ruchat.app.recorder.diagnosis import diagnose
from ruchat.app.recorder.visits import visits_of
from ruchat.core.outputs import output_of
from ruchat.core.result import EXIT_CODES, Result
from ruchat.core.text import diff_role, plain


def page_of(record: Record, result: Result, diff: str) -> str:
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
