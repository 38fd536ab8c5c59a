import asyncio
import subprocess
import sys

from ruchat.core.chat import Listener
from ruchat.models.scripted import ScriptedModel
from tests.support.chatting import question


def reply(model, listener=None, **fields):
    return asyncio.run(model.chat(question(**fields), listener or Listener()))


def test_each_role_gets_its_own_replies_in_order_until_they_run_out():
    model = ScriptedModel({"Worker": ["a", "b"], "Critic_0": ["c"]})
    assert [reply(model, role=role).text for role in ("Worker", "Critic_0", "Worker")] == ["a", "c", "b"]
    assert reply(model, role="Worker") is None
    assert reply(model, role="Architect") is None


def test_used_replies_are_skipped():
    assert reply(ScriptedModel({"Worker": ["a", "b"]}, used={"Worker": 1})).text == "b"


def test_a_reply_is_complete_and_read_like_a_live_one():
    model = ScriptedModel({"Worker": ["<think>Hm.</think>All of it"]})
    answer = reply(model, Listener(end_of_answer=lambda text: 1), prefill="```")
    assert (answer.thinking, answer.text) == ("Hm.", "All of it")
    assert answer.output_tokens > answer.prompt_tokens > 0


def test_a_script_needs_no_http_library():
    code = "import sys, ruchat.models.scripted; sys.exit('httpx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
