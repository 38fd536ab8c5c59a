"""Retrieval and memory inside a run."""

from ruchat.core.events import ToolRan
from tests.support.agent import FIX, GOAL, as_json, cli, free_port, returning, run_agent, script
from tests.support.library import index
from tests.support.repos import write

NOTES = {"NOTES.md": "# Sums\n\nThe sum that add returns is used by the invoices.\n"}


def test_a_run_with_no_index_never_imports_chromadb(calc):
    replies = script(calc, {"Worker": [FIX]})
    done = cli(calc, "agent", GOAL, "--no-check", "--replies", replies, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0 and "ruchat.agent" in done.stderr and "chromadb" not in done.stderr
    assert not (calc / ".git/ruchat/index").exists()


def test_the_worker_sees_fitting_memories_and_the_files_as_they_are_now(calc, ollama):
    write(calc, NOTES)
    index(calc)
    for text in ("add must return the sum as an integer.", "Deploy on Fridays."):
        cli(calc, "memory", "add", text)
    write(calc, {"NOTES.md": NOTES["NOTES.md"].replace("invoices", "receipts")})
    [seen] = run_agent(calc, {"Worker": [FIX]}, no_check=True).seen_by("Worker")

    assert "as an integer" in seen and "Fridays" not in seen
    assert "used by the receipts" in seen


def test_what_exceeds_the_budget_is_condensed_first(calc, ollama):
    write(calc, {f"n{n}.md": f"# Sum {n}\n" + f"add returns the sum of part {n}. " * 15 for n in range(4)})
    index(calc)
    replies = {"Librarian": ["In short: sums."], "Worker": [FIX]}
    run = run_agent(calc, replies, no_check=True, technique={"retrieved_tokens": 80})

    assert "sum of part" in run.seen_by("Librarian")[0]
    assert "In short: sums." in run.seen_by("Worker")[0] and "sum of part" not in run.seen_by("Worker")[0]


def test_when_chroma_fails_the_run_goes_on_with_a_warning(calc, ollama, monkeypatch):
    index(calc)
    monkeypatch.setenv("CHROMA_SERVER", f"127.0.0.1:{free_port()}")
    result = run_agent(calc, {"Worker": [FIX]}, no_check=True).result
    assert result.status == "committed" and "cannot be reached" in result.warnings[0]


def test_a_model_retrieves_and_memorizes(calc, ollama):
    index(calc)
    calls = [{"tool": "retrieve", "query": "greet"}, {"tool": "memorize", "text": "Tests are in the root."}]
    run = run_agent(calc, {"Worker": [*calls, FIX]}, no_check=True)

    assert "other.py:1" in next(each.result for each in run.of(ToolRan) if each.tool == "retrieve")
    assert [(m["text"], m["run"]) for m in as_json(calc, "memory", "list")] == [
        (calls[1]["text"], run.result.run)
    ]


def test_a_lesson_is_kept_only_where_it_is_wanted(calc, ollama):
    index(calc)
    replies = {"Worker": [returning("a * b"), FIX]}
    run_agent(calc, replies)
    assert as_json(calc, "memory", "list") == []
    run_agent(calc, replies, lessons=True)
    [lesson] = as_json(calc, "memory", "list")
    assert "`return a * b` failed" in lesson["text"] and "`return a + b` worked" in lesson["text"]


def test_rules_in_another_letter_case_and_encoding_reach_the_worker(calc):
    write(calc, {"agents.md": "Prices look like “€5”.".encode("cp1252")})
    assert "“€5”" in run_agent(calc, {"Worker": [FIX]}, no_check=True).seen_by("Worker")[0]


def test_files_that_only_look_like_ruchats_are_in_the_results_warnings(calc):
    write(calc, {"AGENT.md": "Be brief.", "ruchat.yaml": "rounds: 1"})
    warnings = run_agent(calc, {"Worker": [FIX]}, no_check=True).result.warnings
    assert [
        sum(f"{name} is not read" in each for each in warnings) for name in ("AGENT.md", "ruchat.yaml")
    ] == [1, 1]
