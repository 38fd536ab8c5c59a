"""`ruchat chat` as a person meets it: in a pseudo-terminal."""

import signal

import pytest

from tests.support.agent import CALC, FIX, GOAL, as_json, cli, edit, script
from tests.support.fake_ollama import piece
from tests.support.repos import git, write
from tests.support.running import hanging
from tests.support.serving import prompt
from tests.support.terminal import ALT_ENTER, CTRL_C, CTRL_D, UP, Terminal

SWAP = edit("calc.py", "    return a + b", "    return b + a")
QUICK = ("chat", "--team", "solo", "--no-check")


def test_a_question_a_change_a_correction_apply_and_undo(calc, model):
    model.replies += ["It subtracts, at calc.py:2.", FIX, SWAP]
    with Terminal(calc, "chat", "--team", "solo") as chat:
        assert "It subtracts, at calc.py:2." in chat.say("Why is the total wrong?")
        changed = chat.say("ok, so change that")
        assert "+    return a + b" in changed and "Evidence: fixed" in changed and "/apply" in changed
        assert "+    return b + a" in chat.say("no, the other way round")
        assert "-    return a - b\n+    return b + a" in chat.say("/diff")
        assert (calc / "calc.py").read_text() == CALC
        assert "is applied as commit" in chat.say("/apply") and "b + a" in (calc / "calc.py").read_text()
        assert "is undone" in chat.say("/undo") and "a + b" in (calc / "calc.py").read_text()
        chat.child.send(CTRL_D)
        assert chat.exit_code() == 0 and "ruchat chat --continue" in chat.text
    assert git(calc, "status", "--porcelain") == "" and model.requests[-1]["keep_alive"] == "30m"


def test_progress_folds_thinking_away_and_ctrl_c_keeps_the_thread(calc, model):
    thoughts = [piece(thinking=word) for word in ("Private ", "musing ", "here. ")]
    reading = {"tool_calls": [{"function": {"name": "read_file", "arguments": {"path": "other.py"}}}]}
    model.replies += [reading, hanging(model, *thoughts, piece("Let me "), piece("see")), FIX]
    with Terminal(calc, "chat", "--team", "solo", "--no-check") as chat:
        chat.child.send(f"{GOAL}\r")
        for text in ("read_file other.py", "Let me see", "(thinking: 3 tokens)", "tokens/s", "% full"):
            chat.sees(text)
        assert b"musing" not in chat.received and "Worker, round 1" in chat.text
        chat.child.send(CTRL_C)
        chat.sees("Interrupted")
        chat.until_it_listens()
        assert "Committed" in chat.say("/resume")
    assert [each["status"] for each in as_json(calc, "runs", "list")] == ["committed"]


def test_a_closed_chat_is_taken_up_with_its_history_and_choices(calc, model):
    model.replies += ["In calc.py:2.", "Since always."]
    with Terminal(calc, *QUICK) as chat:
        chat.say("Where is the sum?")
        chat.say("/file calc.py")
        chat.child.send("/quit\r")
        assert chat.exit_code() == 0
    with Terminal(calc, "chat", "--continue", "last") as chat:
        assert "> Where is the sum?\nIn calc.py:2." in chat.text and "team solo  |  only calc.py" in chat.text
        chat.child.send(UP * 3)
        chat.until(lambda: chat.line == "> Where is the sum?")
        chat.press(CTRL_C)
        chat.say("Since when?")
    assert "Answer: In calc.py:2." in prompt(model.requests[-1])


def test_completion_of_commands_files_symbols_and_choices(calc, model):
    write(calc, {"notes/my plan.md": "Soon.\n", ".env": "KEY=1\n"})
    completed = {
        "/app": "/apply",
        "see @oth": "see @other.py",
        "see @gree": "see @greet",
        "see @plan": "see `notes/my plan.md`",
        "/file calc.py oth": "/file calc.py other.py",
        "/team so": "/team solo",
        "/model tiny": "/model tiny-coder:1.5b",
    }
    with Terminal(calc, *QUICK) as chat:
        for typed, whole in completed.items():
            chat.child.send(typed)
            chat.until(lambda: chat.screen.display[chat.screen.cursor.y + 1].strip())  # the menu
            chat.child.send("\t")
            chat.until(lambda: chat.line == f"> {whole}")  # noqa: B023
            chat.press(CTRL_C)
        chat.child.send("@")
        chat.sees("pytest.ini")
        assert ".env" not in chat.text


def test_a_paste_is_one_message_and_no_text_steers_the_terminal(calc, model):
    model.replies += ["[red]Red[/red] \x1b]0;title\x07 is all."]
    with Terminal(calc, *QUICK) as chat:
        chat.child.send(b"\x1b[200~Why\r/undo\r\xff [bold]\x1b[201~")
        shown = chat.say(f"{ALT_ENTER}then?")
        assert "[red]Red[/red] \\x1b]0;title\\x07" in shown and chat.screen.title == ""
    assert "Question: Why\n/undo\n\ufffd [bold]\nthen?" in prompt(model.requests[0])


def test_the_workers_question_is_answered_or_dropped_at_the_prompt(calc):
    replies = script(calc, {"Worker": [{"tool": "ask_user", "question": "Which sum?"}, FIX]})
    with Terminal(calc, "chat", "--no-check", "--replies", replies) as chat:
        assert "asks: Which sum?" in chat.say(GOAL) and chat.line.startswith("Your answer")
        chat.press(CTRL_C)
        assert chat.line == ">" and as_json(calc, "runs", "show")["status"] == "stopped"
        chat.say(GOAL)
        assert "Committed" in chat.say("the plain one?")


def test_a_closed_terminal_interrupts_the_run_and_ends_the_chat(calc, model):
    model.replies += [hanging(model, piece("Let me see"))]
    with Terminal(calc, *QUICK) as chat:
        chat.child.send(f"{GOAL}\r")
        chat.sees("Let me see")
        chat.child.kill(signal.SIGHUP)
        assert chat.exit_code() == 128 + signal.SIGHUP
    assert as_json(calc, "runs", "show")["status"] == "interrupted"


def test_piped_lines_are_messages_and_an_error_ends_none_of_them(calc, model):
    model.replies += [FIX]
    done = cli(calc, *QUICK, input=f"/aply\n\n{GOAL}\n/apply\n")
    assert done.returncode == 0 and "Did you mean '/apply'?" in done.stderr
    assert "a + b" in (calc / "calc.py").read_text()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [("--continue nope", "no run 'nope'"), ("--file ../x.py", "outside"), ("-C ..", "not a git repository")],
)
def test_a_wrong_start_is_refused(calc, arguments, said):
    done = cli(calc, "chat", *arguments.split(), input="")
    assert done.returncode == 2 and said in done.stderr


@pytest.mark.live
def test_a_live_model_answers_and_is_followed_up(calc, live_chat_model, monkeypatch):
    monkeypatch.setenv("RUCHAT_OPTIONS__NUM_PREDICT", "24")
    with Terminal(calc, "chat", "-m", live_chat_model, seconds=600) as chat:
        for question in ("What does greet return?", "And where?"):
            assert "model call" in chat.say(question)
    last, first = as_json(calc, "runs", "list")
    assert (last["status"], last["continues"]) == ("answered", first["run"])
