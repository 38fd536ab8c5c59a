"""Recall@5 of lexical, vector and fused search on real libraries, with a live embedding model.

Each question is the first paragraph of a function's docstring, and the answer is that function. Every
docstring is stripped from the indexed code. Exits 1 if fused search loses to either of its halves.

    python -m benchmarks.retrieval_recall
"""

import argparse
import ast
import asyncio
import random
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks.repositories import commit_all
from ruchat.retrieval.library import RepositoryLibrary
from ruchat.retrieval.search import Query

LIBRARIES = {
    "tune": ("toolz==1.0.0", "jinja2==3.1.4"),
    "held-out": ("requests==2.32.3", "click==8.1.7", "more-itertools==10.5.0"),
}
MODES = ("lexical", "vector", "fused")
FEWEST_WORDS = 6
TOP = 5


@dataclass(frozen=True)
class Question:
    text: str
    file: str
    name: str


def strip_docstrings(node: ast.AST, file: str, owner: str = "") -> Iterator[Question]:
    if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
        owner = f"{owner}.{getattr(node, 'name', '')}".strip(".")
        if docstring := ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]
            words = docstring.partition("\n\n")[0].split()
            if not isinstance(node, ast.Module | ast.ClassDef) and len(words) >= FEWEST_WORDS:
                yield Question(" ".join(words), file, owner)
    for child in ast.iter_child_nodes(node):
        yield from strip_docstrings(child, file, owner)


def prepare(requirement: str, cache: Path) -> tuple[Path, list[Question]]:
    published, root = cache / "published" / requirement, cache / requirement
    if not published.exists():
        install = ("install", "--quiet", "--no-deps", "--no-compile", "--target", str(published), requirement)
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    questions: list[Question] = []
    for path in sorted(published.rglob("*.py")):
        file, module = path.relative_to(published).as_posix(), ast.parse(path.read_bytes())
        found = list(strip_docstrings(module, file))
        questions += [] if "/tests/" in file else found
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text(ast.unparse(module), "utf-8")
    commit_all(root)
    return root, questions


async def measure(root: Path, questions: list[Question]) -> dict[str, int]:
    with RepositoryLibrary.open(root) as library:
        code = next(each for each in (await library.index()).collections if each.name == "code")
        if not code.embedding_model:
            sys.exit("This needs Ollama with an embedding model.")
        print(f"{root.name}: {code.passages} passages, {code.embedding_model}", file=sys.stderr)
        found = dict.fromkeys(MODES, 0)
        for question in questions:
            fused = Query(question.text, TOP)
            queries = (replace(fused, by_meaning=False), replace(fused, lexical=False), fused)
            for mode, query in zip(MODES, queries, strict=True):
                hits = (await library.search(query)).hits
                found[mode] += any((hit.file, hit.name) == (question.file, question.name) for hit in hits)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--split", choices=LIBRARIES, default="held-out")
    parser.add_argument("--questions", type=int, default=60, help="for each library")
    parser.add_argument("--cache", type=Path, default=user_cache_path("ruchat") / "retrieval")
    options = parser.parse_args()
    rows: dict[str, dict[str, int]] = {}
    for requirement in LIBRARIES[options.split]:
        root, questions = prepare(requirement, options.cache)
        random.Random(1).shuffle(questions)
        asked = questions[: options.questions]
        rows[requirement] = {"asked": len(asked), **asyncio.run(measure(root, asked))}
    rows["all"] = total = {key: sum(row[key] for row in rows.values()) for key in ("asked", *MODES)}
    print("| Library | Questions | Lexical | Vector | Fused |\n|---|---|---|---|---|")
    for name, row in rows.items():
        print(f"| {name} | {row['asked']} |", *(f"{row[mode] / row['asked']:.2f} |" for mode in MODES))
    return int(total["fused"] < max(total["lexical"], total["vector"]))


if __name__ == "__main__":
    sys.exit(main())
