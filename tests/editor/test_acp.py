"""`ruchat acp` as an editor meets it: through the protocol package's own client."""

import asyncio
import json
import subprocess
from contextlib import asynccontextmanager

import acp
import pytest
from acp import schema as s

from ruchat.config.settings import config_dir
from tests.support.agent import APPROVE, CALC, FIX, GOAL, as_json, cli, command, edit, script, until
from tests.support.fake_ollama import piece
from tests.support.forking import connected
from tests.support.repos import git, write
from tests.support.running import hanging
from tests.support.serving import prompt

QUICK = ("--team", "solo", "--no-check")
GREET = edit("other.py", "    return 'hi'", "    return 'hello'")


class Editor:
    def __init__(self):
        self.updates, self.asked = [], []
        self.choice = "allow_once"
        self.on_asking = lambda: asyncio.sleep(0)

    async def session_update(self, session_id, update, **rest):
        self.updates.append(update)

    async def request_permission(self, options, session_id, tool_call, **rest):
        self.asked.append(tool_call)
        await self.on_asking()
        chosen = [s.AllowedOutcome(option_id=each.option_id) for each in options if each.kind == self.choice]
        return s.RequestPermissionResponse(outcome=chosen[0] if chosen else s.DeniedOutcome())

    def of(self, kind):
        return [each for each in self.updates if each.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(each.content.text for each in self.of(kind))

    async def until(self, condition):
        await asyncio.to_thread(until, condition)

    async def say(self, *blocks):
        self.updates.clear()
        blocks = [s.TextContentBlock(text=each) if isinstance(each, str) else each for each in blocks]
        return (await self.agent.prompt(session_id=self.session, prompt=blocks)).stop_reason


@asynccontextmanager
async def agent_for(editor, arguments):
    with connected("/", ["acp", *map(str, arguments)]) as streams:
        (_, writer), (reader, unused) = [await asyncio.open_connection(sock=each) for each in streams]
        agent = acp.connect_to_agent(editor, writer, reader)
        try:
            yield agent
        finally:
            await agent.close()
            for each in writer, unused:
                each.close()
                await each.wait_closed()


@asynccontextmanager
async def editing(repo, *arguments, session=None):
    editor = Editor()
    async with agent_for(editor, arguments) as editor.agent:
        assert (await editor.agent.initialize(protocol_version=1)).agent_capabilities.load_session
        if session:
            await editor.agent.load_session(cwd=str(repo), session_id=session, mcp_servers=[])
        editor.session = session or (await editor.agent.new_session(cwd=str(repo), mcp_servers=[])).session_id
        yield editor


@pytest.fixture
def anyio_backend():
    return "asyncio"


pytestmark = pytest.mark.anyio


async def test_a_change_is_streamed_shown_and_applied_once_that_is_allowed(calc, model):
    reading = {"function": {"name": "read_file", "arguments": {"path": "other.py"}}}
    model.replies += [{"thinking": "A look first.", "tool_calls": [reading]}, FIX]
    async with editing(calc, "--team", "solo") as editor:
        held = []
        editor.on_asking = lambda: asyncio.sleep(0, held.append((calc / "calc.py").read_text()))
        assert await editor.say(GOAL) == "end_turn"
    [diff] = editor.asked[0].content
    assert (diff.path, diff.old_text, held) == (str(calc / "calc.py"), CALC, [CALC])
    assert diff.new_text == (calc / "calc.py").read_text() == CALC.replace("a - b", "a + b")
    assert "Evidence: fixed" in editor.text() and "A look first." in editor.text("agent_thought_chunk")
    plans = [(each.entries[0].content, each.entries[0].status) for each in editor.of("plan")]
    assert plans == [("calc.py:add", "in_progress"), ("calc.py:add", "completed")]
    calls = {each.title: each for each in editor.of("tool_call")}
    assert (
        calls["read_file other.py"].locations[0].path == str(calc / "other.py") and "Run the checks" in calls
    )
    ends = {each.tool_call_id: each.status for each in editor.of("tool_call") + editor.of("tool_call_update")}
    assert set(ends.values()) == {"completed"} and editor.of("usage_update")[-1].used > 0


async def test_a_denied_change_leaves_the_files_and_the_thread(calc, model):
    model.replies += [FIX, GREET]
    async with editing(calc, *QUICK) as editor:
        editor.choice = "reject_once"
        await editor.say(GOAL)
        assert git(calc, "status", "--porcelain") == "" and git(calc, "rev-list", "--count", "HEAD") == "1"
        editor.choice = "allow_once"
        await editor.say("Make greet say hello")
    assert "The user rejected your change to calc.py" in prompt(model.requests[-1])
    assert (calc / "calc.py").read_text() == CALC and "hello" in (calc / "other.py").read_text()


async def test_a_denial_leaves_alone_what_the_user_merged_by_hand(calc, model):
    model.replies += [FIX, GREET]
    async with editing(calc, *QUICK) as editor:
        editor.choice = None
        await editor.say(GOAL)
        git(calc, "merge", "-q", as_json(calc, "runs", "show")["branch"])
        editor.choice = "reject_once"
        await editor.say("Make greet say hello")
    assert "a + b" in (calc / "calc.py").read_text() and "hello" not in (calc / "other.py").read_text()


async def test_a_denial_leaves_alone_what_was_applied_while_it_asked(calc, model):
    model.replies += [FIX]
    async with editing(calc, *QUICK) as editor:
        editor.choice, editor.on_asking = "reject_once", lambda: asyncio.to_thread(as_json, calc, "apply")
        await editor.say(GOAL)
        assert "meanwhile" in editor.text() and "a + b" in (calc / "calc.py").read_text()
        with pytest.raises(acp.RequestError, match="cannot be read"):
            await editor.say(s.ResourceContentBlock(type="resource_link", name="x", uri="http://[bad"))


async def test_a_cancelled_turn_ends_at_once_and_the_session_goes_on(calc, model):
    model.replies += [hanging(model, piece("Let me see")), FIX]
    async with editing(calc, *QUICK) as editor:
        turn = asyncio.create_task(editor.say(GOAL))
        await editor.until(lambda: "Let me see" in editor.text("agent_thought_chunk"))
        with pytest.raises(acp.RequestError, match="still at work"):
            await editor.say("And another thing")
        await editor.agent.cancel(session_id=editor.session)
        assert await turn == "cancelled" and as_json(calc, "runs", "show")["status"] == "interrupted"

        editor.choice, editor.on_asking = None, lambda: editor.agent.cancel(session_id=editor.session)
        assert await editor.say("/resume") == "cancelled" and (calc / "calc.py").read_text() == CALC
        assert await editor.say("/apply") == "end_turn" and "a + b" in (calc / "calc.py").read_text()


async def test_an_edit_made_while_it_asks_is_never_overwritten(calc, model):
    model.replies += [FIX]
    mine = CALC.replace("a - b", "a * b")
    async with editing(calc, *QUICK) as editor:
        editor.on_asking = lambda: asyncio.sleep(0, write(calc, {"calc.py": mine}))
        await editor.say(GOAL)
    assert "conflicts with your own work" in editor.text() and (calc / "calc.py").read_text() == mine


async def test_a_session_is_loaded_by_another_process(calc, model):
    model.replies += ["It is at calc.py:2, as you see.", "Yes.", FIX]
    async with editing(calc, *QUICK) as first:
        await first.until(lambda: first.of("available_commands_update"))
        assert "undo" in [each.name for each in first.updates[0].available_commands]
        await first.say("Where is the sum?")
        assert first.text().startswith("It is at calc.py:2, as you see.\n\nWarning: Search is lexical")
        assert len(first.of("agent_message_chunk")) > 2 and not first.asked
        await first.say("/ask Sure")
        assert first.text().strip() == "Yes."
    async with editing(calc, session=first.session) as second:
        assert (
            second.text("user_message_chunk").startswith("Where is the sum?") and "calc.py:2" in second.text()
        )
        await second.say("ok, so change that")
    assert "Where is the sum?" in prompt(model.requests[-1]) and "a + b" in (calc / "calc.py").read_text()


async def test_attached_files_are_named_or_quoted_and_secrets_refused(calc, model, tmp_path):
    def link(path):
        return s.ResourceContentBlock(uri=path.as_uri(), name=path.name)

    def embedded(uri, text):
        return s.EmbeddedResourceContentBlock(resource=s.TextResourceContents(uri=uri, text=text))

    write(tmp_path, {"crash report.txt": "It blew up.", "calc/.env": "KEY=1"})
    model.replies += ["Fine."]
    async with editing(calc, *QUICK) as editor:
        selection = embedded(f"{(calc / 'other.py').as_uri()}#L2:2", "return 'unsaved'")
        whole = embedded((calc / "calc.py").as_uri(), CALC)
        await editor.say("Are", whole, "and ", selection, " behind", link(tmp_path / "crash report.txt"), "?")
        refused = {
            "secret": link(calc / ".env"),
            "no model is shown": embedded((calc / ".env").as_uri(), "KEY=1"),
            "Cannot read": link(tmp_path / "gone.txt"),
            "only text": s.ImageContentBlock(data="", mime_type="image/png"),
        }
        for said, block in refused.items():
            with pytest.raises(acp.RequestError, match=said):
                await editor.say("What is", block)
    [seen] = map(prompt, model.requests)
    assert 'Question: Are `calc.py` and `other.py` behind the attached "crash report"?' in seen
    assert "'unsaved'" in seen and "It blew up." in seen and "`calc.py`:" not in seen


async def test_a_question_ends_the_turn_and_a_gate_asks_permission(calc):
    write(calc, {".ruchat/teams/gated.toml": 'extends = "default"\ngates = ["Commit"]\n'})
    edits = [{"tool": "write_file", "path": "new.py", "content": "NEW = 1\n"}, {"tool": "finish"}]
    replies = script(
        calc, {"Worker": [{"tool": "ask_user", "question": "Which name?"}, *edits], "Critic_0": [APPROVE]}
    )
    async with editing(calc, "--team", "gated", "--no-check", "--replies", replies) as editor:
        assert await editor.say("Add a constant in new.py") == "end_turn" and "Which name?" in editor.text()
        await editor.say("NEW")
    gate, change = editor.asked
    assert "Critic correctness: approve" in [each.title for each in editor.of("tool_call")]
    assert gate.title == "Approve Commit" and change.content[0].old_text is None
    assert (calc / "new.py").read_text() == "NEW = 1\n"


def request(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()


def started(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command("acp", *arguments), **pipes)


def answer_to(agent, line):
    """Each line that it writes has to be a message."""
    agent.stdin.write(line + b"\n")
    agent.stdin.flush()
    return next(each for each in map(json.loads, agent.stdout) if "method" not in each)


def test_a_bad_message_gets_an_error_and_the_agent_lives_on(calc, tmp_path):
    with started() as agent:
        session = answer_to(agent, request("session/new", cwd=str(calc), mcpServers=[]))["result"]
        codes = {
            b"{not json": -32700,
            b'"\xff"': -32700,
            b"[" * 100_000: -32700,
            b"7": -32600,
            b"[1]": -32600,
            b'{"jsonrpc": "2.0", "id": 1}': -32600,
            b'{"jsonrpc": "2.0", "id": 1, "method": [1]}': -32600,
            request("no/such"): -32601,
            request("session/new"): -32602,
            request("session/new", cwd="relative", mcpServers=[]): -32602,
            request("session/new", cwd=str(tmp_path), mcpServers=[]): -32602,
            request("session/load", cwd=str(calc), sessionId="nope", mcpServers=[]): -32602,
            request("session/prompt", sessionId="nope", prompt=[]): -32002,
            request("session/prompt", **session, prompt=[]): -32602,
            request("session/prompt", **session, prompt=[{"type": "text", "text": "/nope \ud800"}]): -32602,
        }
        for line, code in codes.items():
            assert answer_to(agent, line)["error"]["code"] == code, line[:80]
        assert answer_to(agent, request("initialize", protocolVersion=99))["result"]["protocolVersion"] == 1
        assert (agent.communicate()[1], agent.returncode) == (b"", 0)


def test_what_a_plugin_prints_is_kept_off_the_protocol(calc, model, tmp_path, monkeypatch):
    noisy = (
        "import os\ndef register(registry): print('from a plugin'); os.system('cat; echo from its child')\n"
    )
    metadata = {"METADATA": "Name: noisy\n", "entry_points.txt": "[ruchat.plugins]\nnoisy = noisy:register\n"}
    write(tmp_path / "site/noisy-1.dist-info", metadata | {"../noisy.py": noisy})
    write(config_dir(), {"config.toml": "plugins = ['noisy']"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    model.replies += ["Fine."]
    with started() as agent:
        session = answer_to(agent, request("session/new", cwd=str(calc), mcpServers=[]))["result"]
        asking = request("session/prompt", **session, prompt=[{"type": "text", "text": "Why?"}])
        assert answer_to(agent, asking)["result"] == {"stopReason": "end_turn"}
        assert b"from a plugin\nfrom its child" in agent.communicate()[1]


@pytest.mark.parametrize("leave", [lambda agent: agent.stdin.close(), subprocess.Popen.terminate])
def test_an_editor_that_leaves_interrupts_the_run(calc, model, leave):
    model.replies += [hanging(model, piece("Let me see"))]
    with started(*QUICK) as agent:
        session = answer_to(agent, request("session/new", cwd=str(calc), mcpServers=[]))["result"]
        agent.stdin.write(
            request("session/prompt", **session, prompt=[{"type": "text", "text": GOAL}]) + b"\n"
        )
        agent.stdin.flush()
        next(line for line in agent.stdout if b"Let me see" in line)
        leave(agent)
        assert (agent.wait(60), agent.stderr.read()) == (0, b"")
    assert as_json(calc, "runs", "show")["status"] == "interrupted"


def test_without_an_editor_it_says_so(calc):
    done = cli(calc, "acp", stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stdout) == (2, "") and "ruchat chat" in done.stderr
