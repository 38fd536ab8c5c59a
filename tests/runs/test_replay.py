"""Replay, diagnosis, traces and damaged records."""

import json
from html.parser import HTMLParser

import pytest

from tests.support.agent import FIX, GOAL, as_json, cli, edit, reject, returning, run_agent
from tests.support.fake_ollama import FakeOllama
from tests.support.repos import git, write
from tests.support.running import approved, denied, sql
from tests.support.serving import SMALL, writer

CHECK = "grep -q 'a + b' calc.py"
TWO_TRIES = {"Worker": [returning("a * b"), FIX]}


def test_a_run_replays_after_the_checkout_has_moved_on(calc):
    run_agent(calc, {"Worker": [returning("a * b"), returning("b + a"), FIX]}, order={"approve": True})
    denied(calc, "keep the order")
    approved(calc)
    git(calc, "rm", "-q", "calc.py")
    git(calc, "commit", "-qm", "Move on")
    before = sql(calc, "SELECT count(*) FROM events"), git(calc, "for-each-ref")

    replayed = as_json(calc, "runs", "replay")
    assert replayed["divergence"] is None and replayed["stages"] > 10 and not replayed["changed_prompts"]
    assert (sql(calc, "SELECT count(*) FROM events"), git(calc, "for-each-ref")) == before


def test_replay_names_the_first_divergence(calc):
    run_agent(calc, TWO_TRIES, check=CHECK)
    sql(calc, "UPDATE events SET body = replace(body, 'a * b', 'a / b') WHERE body LIKE '%model_answered%'")
    done = cli(calc, "runs", "replay")
    assert done.returncode == 1 and "diverges at Worker" in done.stdout and "a / b" in done.stdout


def test_a_live_run_replays_offline_and_exports_as_replies(calc):
    write(calc, {"calc.py": "def add(a, b):\n    return 0\n"})
    with FakeOllama(writer("    return 1\n```", "    return a + b\n```"), [SMALL]) as server:
        live = run_agent(calc, host=server.url, check=CHECK, technique={"ladder": ["rewrite"]}).result
    replayed = as_json(calc, "runs", "replay")
    assert replayed["divergence"] is None and not replayed["changed_prompts"]

    cli(calc, "runs", "replay", "--export", "../replies.json")
    again = as_json(calc, "agent", GOAL, "--check", CHECK, "--replies", "../replies.json")
    assert again["usage"]["calls"] == live.usage.calls == 2
    assert git(calc, "diff", live.commit, again["commit"]) == ""


@pytest.mark.parametrize(
    ("rule", "replies", "settings"),
    [
        ("repeated_replies", {"Worker": [returning("a * b")] * 4}, {}),
        ("edits_never_matched", {"Worker": [edit("calc.py", f"absent {n}", "x") for n in range(3)]}, {}),
        ("halted", {"Worker": [FIX]}, {"check": "no-such-runner"}),
        ("unhelpful_critic", {"Worker": [FIX], "Critic_0": [reject("I dislike it")]}, {}),
        ("limit_reached", TWO_TRIES, {"max_calls": 1}),
        (None, {"Worker": [FIX]}, {}),
    ],
)
def test_diagnosis_names_the_root_cause_first(calc, rule, replies, settings):
    run_agent(calc, replies, **{"check": CHECK} | settings)
    findings = as_json(calc, "runs", "diagnose")["findings"]
    assert (findings[0]["rule"] if findings else None) == rule


def test_diagnosis_names_a_missing_dependency(calc):
    write(calc, {"test_calc.py": "import not_installed_anywhere\n"})
    run_agent(calc, {"Worker": []})
    first = as_json(calc, "runs", "diagnose")["findings"][0]
    assert first["rule"] == "broken_test_environment" and "not_installed_anywhere" in first["cause"]


def test_diagnosis_names_a_window_that_is_too_small(calc):
    with FakeOllama(writer(FIX), [SMALL]) as server:
        run_agent(calc, host=server.url, check=CHECK, options={"num_ctx": 256}, goal="fix add " * 900)
    assert as_json(calc, "runs", "diagnose")["findings"][0]["rule"] == "window_too_small"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_the_page_tells_the_whole_run_and_text_stays_text(calc):
    markup = '</pre><script>alert(1)</script><img src=x onerror="a">'
    run_agent(calc, {"Worker": [returning(f"'{markup}'"), FIX]}, goal=f"{GOAL} {markup}\x1b[2J")
    cli(calc, "runs", "trace", "--html", "../run.html")
    page = Page((calc.parent / "run.html").read_text())

    assert not page.tags & {"script", "img", "link"} and not page.attributes & {"src", "href", "onerror"}
    assert "\x1b" not in page.text
    for shown in (f"+    return '{markup}'", "Worker sees", "Passes now: test_calc.py::test_add", "tokens"):
        assert shown in page.text


def test_a_run_exports_as_lines_and_as_spans_without_its_code(calc):
    run = run_agent(calc, TWO_TRIES, check=CHECK)
    lines = cli(calc, "runs", "trace", "--jsonl", "-").stdout.splitlines()
    with FakeOllama() as collector:
        assert cli(calc, "runs", "trace", "--otlp", collector.url).returncode == 2
        collector.overrides["/v1/traces"] = 200, {}
        assert cli(calc, "runs", "trace", "--otlp", collector.url).returncode == 0
    spans = collector.calls[-1][1]["resourceSpans"][0]["scopeSpans"][0]["spans"]

    assert [json.loads(line)["kind"] for line in lines] == [event.kind for event in run.events]
    assert {span["parentSpanId"] for span in spans[1:]} <= {span["spanId"] for span in spans}
    assert sum(span["name"].startswith("chat") for span in spans) == 2 and "a + b" not in json.dumps(spans)


@pytest.mark.parametrize(
    ("statement", "where"),
    [
        ("UPDATE events SET body = x'ff00' WHERE seq = 4", "event 4"),
        ("DELETE FROM events WHERE seq = 4", "event 4"),
        ("UPDATE events SET body = '{' WHERE seq = 1", "event 1"),
    ],
)
def test_a_corrupt_event_is_reported_and_never_repaired_or_built_on(calc, statement, where):
    run_agent(calc, {"Worker": [FIX]}, order={"approve": True}, no_check=True)
    sql(calc, statement)
    before = sql(calc, "SELECT * FROM events")
    shown, refused = cli(calc, "runs", "show"), cli(calc, "runs", "resume")

    assert "Waiting" in shown.stdout and f"1 corrupt record: {where} " in shown.stderr
    assert refused.returncode == 2 and "damaged" in refused.stderr
    assert sql(calc, "SELECT * FROM events") == before


def test_the_list_skips_a_corrupt_row(calc):
    bad, good = (run_agent(calc, {"Worker": []}, no_check=True).result.run for _ in range(2))
    sql(calc, "UPDATE runs SET result = 'rubbish' WHERE id = ?", bad)
    done = cli(calc, "runs", "list")
    assert good in done.stdout and bad not in done.stdout and f"row of run {bad}" in done.stderr
