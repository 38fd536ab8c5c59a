"""The stage behind each kind that a team can name."""

from collections.abc import Mapping

from ruchat.engine.stage import Stage
from ruchat.stages.architect import architect
from ruchat.stages.checks import checks
from ruchat.stages.commit import commit
from ruchat.stages.critics import critics
from ruchat.stages.librarian import librarian
from ruchat.stages.researcher import researcher
from ruchat.stages.scoper import scoper
from ruchat.stages.summarizer import summarizer
from ruchat.stages.worker import worker

STAGES: Mapping[str, Stage] = {
    "scoper": scoper,
    "librarian": librarian,
    "architect": architect,
    "worker": worker,
    "checks": checks,
    "critics": critics,
    "summarizer": summarizer,
    "commit": commit,
    "researcher": researcher,
}
