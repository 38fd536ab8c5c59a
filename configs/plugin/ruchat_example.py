"""One of each thing that a plugin can add."""

import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import httpx

import ruchat


def register(registry: ruchat.Registry) -> None:
    registry.tool(find_marks)
    registry.stage(no_prints)
    registry.runner(Readme)
    registry.hook(announce)
    registry.backend("openai-compatible", OpenAICompatible)
    registry.vector_store("json", JsonVectors)


def find_marks(tree: ruchat.Tree, mark: str = "TODO", limit: int = 20) -> str:
    """List the lines that carry a mark, such as TODO."""
    found = [
        f"{path}:{number}: {line.strip()}"
        for path in tree.paths()
        for number, line in enumerate((tree.text(path) or "").split("\n"), start=1)
        if mark in line
    ]
    return "\n".join(found[:limit])


def no_prints(situation: ruchat.Situation) -> ruchat.Report:
    """In a team: kind = "no_prints", with edges for `passed` and `failed`."""
    added = [line for line in situation.diff.split("\n") if line.startswith("+") and "print(" in line]
    return ruchat.Report(passed=not added, text=f"Remove `{added[0][1:].strip()}`." if added else "")


def announce(event: dict[str, Any]) -> None:
    if event["kind"] == "run_ended":
        print(f"\aRun {event['run']} is {event['status']}.", file=sys.stderr)


class Readme(ruchat.Runner):
    """Runs the `>>>` examples in a project's Markdown files."""

    name = "readme"
    command = (
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -m pytest -o addopts= --noconftest --doctest-glob='*.md'"
        ' -o junit_family=xunit1 --junitxml="$RUCHAT_REPORTS/readme.xml"'
    )
    reports = ("$RUCHAT_REPORTS/readme.xml",)
    suffixes = (".md",)
    takes_files = True

    def detect(self, project: ruchat.Project) -> list[ruchat.Check]:
        pages = [
            f"./{path}" for path in project.paths if path.endswith(".md") and ">>> " in project.text(path)
        ]
        return [self.suite("", everything=pages)] if pages else []


class OpenAICompatible:
    """For llama.cpp's server and its like: backend = "openai-compatible", host = "http://127.0.0.1:8080"."""

    def __init__(self, host: str) -> None:
        self.url = f"{host or 'http://127.0.0.1:8080'}/v1"

    async def models(self) -> list[ruchat.ModelFacts]:
        return [ruchat.ModelFacts(name=each["id"]) for each in (await self._send("GET", "models"))["data"]]

    async def chat(self, request: ruchat.ChatRequest) -> ruchat.Reply:
        body = {
            "model": request.model,
            "messages": [{"role": each.role, "content": each.content} for each in request.messages],
            "max_tokens": request.max_tokens,
            "temperature": request.options.get("temperature"),
        }
        choice = (await self._send("POST", "chat/completions", body))["choices"][0]
        return ruchat.Reply(text=choice["message"]["content"], cut_off=choice["finish_reason"] == "length")

    async def _send(self, method: str, path: str, body: Any = None) -> Any:
        async with httpx.AsyncClient(trust_env=False, timeout=600) as client:
            return (await client.request(method, f"{self.url}/{path}", json=body)).raise_for_status().json()


class JsonVectors:
    """An exact search over one file: vector_store = "json"."""

    def __init__(self, folder: Path) -> None:
        self.file = folder / "vectors.json"
        self.collections = json.loads(self.file.read_text()) if self.file.exists() else {}

    def create(self, collection: str) -> bool:
        is_new = collection not in self.collections
        self.collections.setdefault(collection, {})
        return is_new

    def drop(self, collection: str) -> None:
        self.collections.pop(collection, None)

    def count(self, collection: str) -> int:
        return len(self.collections[collection])

    def upsert(self, collection: str, ids: Sequence[str], vectors: Sequence[Sequence[float]]) -> None:
        self.collections[collection].update(zip(ids, map(list, vectors), strict=True))

    def delete(self, collection: str, ids: Sequence[str]) -> None:
        for id in ids:
            self.collections[collection].pop(id, None)

    def nearest(self, collection: str, vector: Sequence[float], count: int) -> list[str]:
        def similarity(id: str) -> float:
            other = self.collections[collection][id]
            return sum(a * b for a, b in zip(vector, other, strict=True)) / (math.hypot(*other) or 1)

        return sorted(self.collections[collection], key=similarity, reverse=True)[:count]

    def close(self) -> None:
        self.file.write_text(json.dumps(self.collections))
