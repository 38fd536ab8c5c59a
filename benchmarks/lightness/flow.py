"""What the peers share of the flow: plan, write, three critics at once, and one retry."""

import subprocess
from pathlib import Path

GOAL = "Fix add so that it returns the sum"
CRITICS = {"correctness": "Is it correct?", "security": "Is it safe?", "simplicity": "Is it simple?"}
FILE = Path("calc.py")


def planning(objections: str) -> str:
    return f"{FILE.read_text()}\n{GOAL}\n{objections}\nPlan the change."


def writing(plan: str) -> str:
    return f"{FILE.read_text()}\n{GOAL}\n{plan}\nWrite the file."


def reviewing(task: str, code: str) -> str:
    return f"{GOAL}\n{code}\n{task}"


def commit(reply: str) -> None:
    FILE.write_text(reply.partition("```python\n")[2].partition("```")[0])
    subprocess.run(["git", "commit", "-qam", GOAL], check=True)
