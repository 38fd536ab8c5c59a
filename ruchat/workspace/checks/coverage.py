"""Counts, line by line, the failing and the passing tests that run it."""

import json
from collections import Counter
from collections.abc import Collection

from ruchat.core.checks import Coverage
from ruchat.workspace.checks.check import Limits
from ruchat.workspace.checks.readers.records import records
from ruchat.workspace.checks.rig import Rig

LIMITS = Limits(total=45, test=2, silence=45)


async def measure(rig: Rig, tree: str, failing_ids: Collection[str]) -> Coverage | None:
    files = {id: id.partition("::")[0] for id in failing_ids if ".py::" in id}
    root = rig.toolchain.sandbox.root
    tests: Counter[bool] = Counter()
    hits: Counter[tuple[str, int, bool]] = Counter()
    for check in rig.checks:
        own = [id for id, file in files.items() if not check.folder or check.holds(file)]
        if not own or "pytest" not in check.line or check.problem or await rig.prepare(tree):
            continue
        with rig.reports() as folder:
            request = folder / "failing.json"
            request.write_text(json.dumps([f"{root}/{id}" for id in own]))
            run, _ = await rig.execute(check, (), LIMITS, folder, {"RUCHAT_COVER": str(request)})
            for record in records(folder):
                tests[record.failing] += record.outcome == "covered"
                for file, numbers in record.lines.items():
                    path = run.path(file)
                    hits.update((path, line, record.failing) for line in numbers if path and line)
    lines: dict[str, dict[int, tuple[int, int]]] = {}
    for path, line, _ in sorted(hits):
        lines.setdefault(path, {})[line] = (hits[path, line, True], hits[path, line, False])
    return Coverage(failing=tests[True], passing=tests[False], lines=lines) if tests[True] else None
