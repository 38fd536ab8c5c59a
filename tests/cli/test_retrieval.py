"""`chroma-init`, `search`, `memory` and `ask`."""

import json
from pathlib import Path

import pytest

from tests.support.agent import as_json, cli, script
from tests.support.repos import git, write
from tests.support.serving import SMALL, prompt

EXAMPLE = Path(__file__).parents[2] / "configs" / "db_config.json"


def test_chroma_init_says_what_it_made_and_may_be_repeated(store, ollama):
    first, second = (as_json(store, "chroma-init")["collections"] for _ in range(2))
    assert {each["name"]: each["created"] for each in first} == dict.fromkeys(
        ["code", "history", "memory"], True
    )
    assert not any(each["created"] for each in second)


def test_a_collection_of_ones_own_holds_the_files_that_it_names(store, ollama):
    assert "docs: created" in cli(store, "chroma-init", "-f", EXAMPLE).stdout
    hits = as_json(store, "search", "tea shipping", "--collection", "docs")["hits"]
    assert {hit["file"] for hit in hits} == {"README.md"}
    (store / "README.md").unlink()
    assert "No file fits the paths of docs" in cli(store, "index").stderr


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"collections": [{"name": "a/b"}]}', "no collection name"),
        ('{"collections": [{"name": "abc"}, {"name": "abc"}]}', "twice"),
        ('{"collections": [', "db.json"),
    ],
)
def test_a_bad_db_config_is_refused(store, content, said):
    write(store, {"db.json": content})
    done = cli(store, "chroma-init", "-f", "db.json")
    assert done.returncode == 2 and said in done.stderr


def test_search_filters_and_shows_places_with_plain_code(store, ollama):
    write(store, {"loud.py": "def shipping_label():\n    return '\x1b[2J[red]x[/red]'\n"})
    where = "language = 'python' AND kind IN ['function'] AND NOT file CONTAINS 'prices'"
    shown = cli(store, "search", "shipping", "--where", where).stdout
    hits = as_json(store, "search", "shipping", "-n", "1", "--include", "prices.*,metadatas")["hits"]

    assert shown.startswith("loud.py:1") and "prices" not in shown
    assert "[red]x[/red]" in shown and "\x1b" not in shown
    assert [hit["name"] for hit in hits] == ["shipping"] and "text" not in hits[0]
    assert "Did you mean" in cli(store, "search", "a", "--collection", "histroy").stderr


def test_memories_are_added_once_listed_and_forgotten(store, ollama):
    id = as_json(store, "memory", "add", "Shipping is in cents.")["id"]
    cli(store, "memory", "add", "-", input="\ufeffShipping is in cents.\r\n")
    assert [each["id"] for each in as_json(store, "memory", "list")] == [id]
    assert as_json(store, "search", "postage", "--collection", "memory")["hits"][0]["name"] == id

    assert cli(store, "memory", "forget", "").returncode == 2
    assert cli(store, "memory", "forget", id[:4]).returncode == 0
    assert as_json(store, "search", "shipping", "--collection", "memory")["hits"] == []


def test_ask_answers_from_the_code_with_citations_that_exist(store, ollama):
    ollama.respond = lambda request: "It is 490 cents, see prices.py:6 and rates.py:3 for more."
    done = cli(store, "ask", "what does shipping cost?", "-m", SMALL.name, input="a parcel of 300 g")

    assert done.stdout == "It is 490 cents, see prices.py:6 and [no such place] for more.\n"
    assert "def shipping" in prompt(ollama.requests[0]) and "300 g" in prompt(ollama.requests[0])
    assert git(store, "status", "--porcelain") == "" and git(store, "branch", "--list", "ruchat/*") == ""
    assert as_json(store, "runs", "show")["citations"] == ["prices.py:6"]


def test_a_schema_is_made_safe_for_ollama_and_still_enforced(store, ollama):
    price = {"type": "string", "pattern": r"^\d+$"}
    write(store, {"s.json": json.dumps({"type": "object", "properties": {"a": price}, "required": ["a"]})})
    answers = iter(['{"a": "free"}', '{"a": "490"}'])
    ollama.respond = lambda request: next(answers)
    done = cli(store, "ask", "what does shipping cost?", "--schema", "s.json")

    assert json.loads(done.stdout) == {"a": "490"}
    assert "pattern" not in json.dumps(ollama.requests[0]["format"])
    assert "does not match" in prompt(ollama.requests[1])


@pytest.mark.parametrize(
    ("schema", "code", "said"),
    [
        ({"type": "integer"}, 1, "No answer fitted"),
        ({"type": "whole"}, 2, "not a JSON schema"),
        ({"$ref": "other.json"}, 2, "not fetched"),
    ],
)
def test_no_answer_is_printed_unless_it_fits(store, schema, code, said):
    write(store, {"s.json": json.dumps(schema)})
    replies = script(store, {"Researcher": [{"a": 1}]})
    done = cli(store, "ask", "how many?", "--schema", "s.json", "--replies", replies)
    assert (done.returncode, done.stdout) == (code, "") and said in done.stderr
