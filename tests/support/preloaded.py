"""What the server of `forking` does once, so that no fork has to."""

import gc
from importlib import import_module

from ruchat.core.data import Frozen
from ruchat.runs.journal import _event_reader

# Not ruchat.cli, whose consoles read the environment as they are imported.
OURS = (
    *("runs.driver", "runs.session", "models.connect", "models.ollama.server", "backlog.board"),
    *("retrieval.library", "bench.scorecard", "doctor.examination", "editor.stdio"),
)
LIBRARIES = ("bs4.dammit", "httpcore", "rapidfuzz", "rich.live", "rich.table", "typer")


def build_validators(model):
    for each in model.__subclasses__():
        each.model_rebuild()
        build_validators(each)


gc.disable()
for name in (*(f"ruchat.{name}" for name in OURS), *LIBRARIES):
    import_module(name)
build_validators(Frozen)
_event_reader()
gc.freeze()
gc.enable()
