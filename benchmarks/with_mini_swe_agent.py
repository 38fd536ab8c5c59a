"""Runs in mini-swe-agent's own environment, with its own prompts for commands in text: MODEL GOAL SHELL..."""

import shlex
import sys
from typing import Any

from minisweagent.agents.default import DefaultAgent
from minisweagent.config import get_config_from_spec
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_textbased_model import LitellmTextbasedModel

name, goal, *shell = sys.argv[1:]


class Contained(LocalEnvironment):
    def execute(self, action: dict[str, str], *arguments: Any, **options: Any) -> Any:
        return super().execute({"command": shlex.join([*shell, action["command"]])}, timeout=60)


config = get_config_from_spec("mini_textbased.yaml")
config["model"]["model_kwargs"]["timeout"] = 3600  # the benchmark's cap ends it
model = LitellmTextbasedModel(
    model_name=f"ollama_chat/{name}", cost_tracking="ignore_errors", **config["model"]
)
print(DefaultAgent(model, Contained(), **config["agent"]).run(goal))
