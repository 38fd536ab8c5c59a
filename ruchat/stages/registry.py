"""The stage behind each kind that a team can name."""

from collections.abc import Mapping
from functools import partial

from ruchat.engine.stage import Stage
from ruchat.stages.architect import architect
from ruchat.stages.checks import checks
from ruchat.stages.commit import commit
from ruchat.stages.critics import critics
from ruchat.stages.delegation import delegation
from ruchat.stages.librarian import librarian
from ruchat.stages.own_role import own_role
from ruchat.stages.parallel import parallel
from ruchat.stages.plugged import plugged
from ruchat.stages.researcher import researcher
from ruchat.stages.reviewer import reviewer
from ruchat.stages.scoper import scoper
from ruchat.stages.summarizer import summarizer
from ruchat.stages.tester import tester
from ruchat.stages.worker import worker
from ruchat.tools.functions import StageTool


def stages_with(plugins: Mapping[str, type[StageTool]]) -> Mapping[str, Stage]:
    stages: dict[str, Stage] = {
        **{kind: partial(plugged, tool) for kind, tool in plugins.items()},
        "scoper": scoper,
        "librarian": librarian,
        "architect": architect,
        "tester": tester,
        "worker": worker,
        "checks": checks,
        "critics": critics,
        "summarizer": summarizer,
        "commit": commit,
        "researcher": researcher,
        "reviewer": reviewer,
        "role": own_role,
        "team": delegation,
        "manager": delegation,
    }
    stages["parallel"] = partial(parallel, stages)
    return stages
