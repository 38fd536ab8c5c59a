"""A local coding agent that turns a goal into a verified git commit.

    result = asyncio.run(ruchat.run(ruchat.Order(goal="Fix median", repo=Path("."))))

Only the names in `__all__` are public. They load on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ruchat.checks.reading import CheckRun, Reading
    from ruchat.checks.runner import Check, Project, Runner
    from ruchat.core.chat import ChatRequest, Message, ModelFacts, Reply, ToolCall, ToolSpec
    from ruchat.core.errors import RuchatError
    from ruchat.core.extension import ModelBackend, Report, Situation, Tree
    from ruchat.core.result import Pending, Result, RunMessage
    from ruchat.core.retrieval import VectorStore
    from ruchat.runs.history import JournalEntry
    from ruchat.runs.order import Order
    from ruchat.runs.session import Session, run
    from ruchat.runs.updates import Breakpoint, LiveText
    from ruchat.teams.plugins import Registry

__version__ = "0.1.0"
__all__ = [
    "Breakpoint",
    "ChatRequest",
    "Check",
    "CheckRun",
    "JournalEntry",
    "LiveText",
    "Message",
    "ModelBackend",
    "ModelFacts",
    "Order",
    "Pending",
    "Project",
    "Reading",
    "Registry",
    "Reply",
    "Report",
    "Result",
    "RuchatError",
    "RunMessage",
    "Runner",
    "Session",
    "Situation",
    "ToolCall",
    "ToolSpec",
    "Tree",
    "VectorStore",
    "__version__",
    "run",
]

_HOMES = {
    "JournalEntry": "runs.history",
    "Order": "runs.order",
    "Registry": "teams.plugins",
    "RuchatError": "core.errors",
    "VectorStore": "core.retrieval",
    **dict.fromkeys(("Session", "run"), "runs.session"),
    **dict.fromkeys(("Breakpoint", "LiveText"), "runs.updates"),
    **dict.fromkeys(("Pending", "Result", "RunMessage"), "core.result"),
    **dict.fromkeys(("Check", "Project", "Runner"), "checks.runner"),
    **dict.fromkeys(("CheckRun", "Reading"), "checks.reading"),
    **dict.fromkeys(("ChatRequest", "Message", "ModelFacts", "Reply", "ToolCall", "ToolSpec"), "core.chat"),
    **dict.fromkeys(("ModelBackend", "Report", "Situation", "Tree"), "core.extension"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ruchat' has no attribute {name!r}")
    return getattr(import_module(f"ruchat.{_HOMES[name]}"), name)
