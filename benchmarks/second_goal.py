"""How soon a chat's next goal reaches the model: from Enter, in a pseudo-terminal, to the request.

The server is a stand-in that answers at once, so all of the time is ruchat's. Each goal follows a new commit,
after a pause in which a person would read the diff. Exits 1 if the target is missed.

    python -m benchmarks.second_goal
"""

import os
import statistics
import string
import sys
import tempfile
import time
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

from benchmarks.repositories import IDENTITY
from tests.support.agent import PROJECT, until
from tests.support.fake_ollama import FakeModel, FakeOllama
from tests.support.repos import make_repo
from tests.support.serving import MEDIUM, SMALL, is_review, side_role, writer
from tests.support.terminal import Terminal

MOST_SECONDS = 0.2
GOALS = 6
READING_SECONDS = 4


def with_vocabulary(model: FakeModel, size: int) -> FakeModel:
    merges = [f"{a}{b} {c}{d}" for a, b, c, d in islice(product(string.ascii_letters, repeat=4), size)]
    tokenizer = {"model": "gpt2", "pre": "qwen2", "merges": merges, "tokens": ["a"], "token_type": [1]}
    return replace(model, info={f"tokenizer.ggml.{key}": value for key, value in tokenizer.items()})


def seconds_to_the_model(folder: Path, model: FakeModel) -> list[float]:
    arrivals: list[float] = []

    def respond(request: dict) -> str:
        arrivals.append(time.perf_counter())
        if side_role(request) or is_review(request):
            return writer()(request)
        last = request["messages"][-1]
        whole = f"```python\ndef greet():\n    return 'hi {len(waits)}'\n```"
        return whole.removeprefix(last["content"]) if last["role"] == "assistant" else whole

    waits: list[float] = []
    with FakeOllama(respond, [model]) as server:
        os.environ |= {"OLLAMA_HOST": server.url, "XDG_CACHE_HOME": str(folder / "cache"), **IDENTITY}
        with Terminal(make_repo(folder / "calc", PROJECT), "chat", rows=300) as chat:
            chat.child.delaybeforesend = None
            for number in range(GOALS):
                chat.child.send(f"Let greet count to {number}")
                time.sleep(READING_SECONDS)
                arrivals.clear()
                began = time.perf_counter()
                chat.child.send("\r")
                until(lambda: arrivals)  # drawing the screen meanwhile would take ruchat's core
                if "Committed" not in (shown := chat.press("")):
                    sys.exit(shown)
                waits.append(arrivals[0] - began)
    return waits


def main() -> int:
    cases = {
        "1.5B, no vocabulary": SMALL,
        "1.5B, 49,000 tokens": with_vocabulary(SMALL, 49_000),
        "7B, 151,000 tokens": with_vocabulary(MEDIUM, 151_000),
    }
    medians = []
    for name, model in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            first, *later = seconds_to_the_model(Path(folder), model)
        medians.append(statistics.median(later))
        spread = f"{min(later):.3f} to {max(later):.3f}"
        print(f"{name}: first goal {first:.3f} s, later ones {medians[-1]:.3f} s ({spread})")
    return int(max(medians) >= MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
