"""The index at scale: 10,000 generated files of 10 functions each.

A stand-in server on loopback gives random vectors of all-MiniLM's 384 dimensions, so this measures ruchat
and Chroma, and no embedding model. Exits 1 if a target is missed.

    python -m benchmarks.index_scale
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.repositories import RUCHAT, cost, generate, median_seconds
from tests.support.fake_ollama import FakeModel, FakeOllama

FILES, FUNCTIONS, DIMENSIONS = 10_000, 10, 384
MOST_MEGABYTES = 1_000


class StandIn(FakeModel):
    def embed(self, text: str) -> list[float]:
        return [byte - 128 for byte in random.Random(text).randbytes(DIMENSIONS)]


def main() -> int:
    embedder = StandIn("all-minilm:latest", capabilities=("embedding",), window=512)
    with tempfile.TemporaryDirectory() as folder, FakeOllama(models=[embedder]) as server:
        os.environ["OLLAMA_HOST"] = server.url
        tiny, large = (
            generate(Path(folder, "tiny"), 1, FUNCTIONS),
            generate(Path(folder, "large"), FILES, FUNCTIONS),
        )
        cost(tiny, RUCHAT, "index")
        indexing, searching = cost(large, RUCHAT, "index"), cost(large, RUCHAT, "search", "order total")
        status = median_seconds(large, "git", "status")
        start_up, again = (median_seconds(root, RUCHAT, "index") for root in (tiny, large))
        report = json.loads(subprocess.check_output([RUCHAT, "index", "--json"], cwd=large))["collections"]
    embedded = sum(each["embedded"] for each in report)
    print(f"{sum(each['passages'] for each in report):,} passages")
    print("first index: {:.0f} s, {:.0f} MB\nsearch: {:.1f} s, {:.0f} MB".format(*indexing, *searching))
    print(f"unchanged index: {again:.3f} s, {embedded} embedded")
    print(f"git status: {status:.3f} s; start-up (an unchanged index of one file): {start_up:.3f} s")
    is_small = max(indexing[1], searching[1]) < MOST_MEGABYTES
    return int(not is_small or embedded or again > 5 * status + start_up)


if __name__ == "__main__":
    sys.exit(main())
