"""CPU time to turn a reply into a patch for a 50,000-line file: python -m benchmarks.edit_matching

Exits 1 if a reply that quotes its place takes a second or more, or if any outcome is wrong.
"""

import statistics
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ruchat.code.syntax import TreeSitterSyntax
from ruchat.core.work import Refusal, Scope
from ruchat.edits.patch import build_patch

LINES = 50_000
TARGET_SECONDS = 1.0
RUNS = 3


@dataclass(frozen=True)
class Case:
    name: str
    path: str
    text: str
    reply: str
    outcome: str = "patch"
    has_target: bool = True

    def blobs(self) -> Mapping[str, str]:
        return {self.path: ""}

    def read(self, path: str) -> bytes | None:
        return self.text.encode() if path == self.path else None


def block(search: str, replace: str) -> str:
    return f"<<<<<<< SEARCH\n{search}=======\n{replace}>>>>>>> REPLACE\n"


def cases(lines: int) -> Iterator[Case]:
    count = lines // 5
    source = "".join(f"def f{n}(x):\n    y = x + {n}\n    return y\n\n\n" for n in range(count))
    old = f"    y = x + {count - 2}\n    return y\n"
    new = old.replace("+", "-")
    many = "".join(block(f"y  =  x + {n}\n", f"y = x - {n}\n") for n in range(0, count, count // 50))
    yield Case("exact", "a.py", source, block(old, new))
    yield Case("tolerant, CRLF", "a.py", source.replace("\n", "\r\n"), block(old.replace("    ", "\t"), new))
    yield Case("diff", "a.py", source, f"@@ -1 +1 @@\n-    y = x + {count - 2}\n+    y = 0\n     return y\n")
    yield Case("50 tolerant blocks", "a.py", source, many)
    yield Case("no match", "a.py", source, block("    y = z + 1\n    return z\n", new), "no_match")
    same, run = "  same\n" * lines, "same\n" * (lines // 25)
    yield Case("repetitive, unique", "a.txt", same + "end\n", block(run + "end\n", run + "new\n"))
    yield Case("repetitive, ambiguous", "a.txt", same, block(run, "new\n"), "ambiguous")
    yield Case("repetitive, no match", "a.txt", same, block(f"{run}odd\n{run}", "new\n"), "no_match")
    definition = f"```python\ndef f{count - 2}(x):\n{new}```"
    yield Case("definition by name", "a.py", source, definition, has_target=False)


def seconds(case: Case) -> float:
    times = []
    for run in range(RUNS):
        fresh = Case(case.name, case.path, case.text + "\n" * run, case.reply)  # defeats any parse cache
        start = time.process_time()
        result = build_patch(case.reply, fresh, Scope(files=(case.path,)), TreeSitterSyntax())
        times.append(time.process_time() - start)
        if (result.kind if isinstance(result, Refusal) else "patch") != case.outcome:
            sys.exit(f"{case.name}: expected {case.outcome}, got {result!r:.300}")
    return statistics.median(times)


def main() -> int:
    print(f"Median CPU seconds of {RUNS} runs\n{'lines':24}{LINES // 2:>8,}{LINES:>8,}")
    missed = False
    for half, full in zip(cases(LINES // 2), cases(LINES), strict=True):
        taken = seconds(full)
        missed |= full.has_target and taken >= TARGET_SECONDS
        print(f"{full.name:24}{seconds(half):8.2f}{taken:8.2f}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
