import asyncio
import itertools
import threading
import time
from contextlib import ExitStack

import pytest

from ruchat.core.chat import Listener
from ruchat.core.errors import BackendError, PromptTooLargeError, UsageError
from ruchat.models.client import RetryPolicy, Timeouts
from tests.support.chatting import HASTY, ask, question, with_model
from tests.support.fake_ollama import FakeModel, FakeOllama, done, piece

FAILURES = {
    "server error": {"error": "runner crashed"},
    "full queue": {"error": "server busy", "status": 503},
    "error line": [piece("half"), {"error": "runner crashed"}],
    "no done": [piece("half")],
    "nothing": [],
    "unreadable line": [piece("half"), b'{"message": {"con'],
    "only loaded": [done(done_reason="load")],
}


def in_turn(*answers):
    remaining = iter(answers)
    return lambda request: next(remaining)


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_a_failure_is_retried_and_never_taken_as_an_answer(tmp_path, failure):
    notices = []
    with FakeOllama(in_turn(failure, "whole")) as server:
        assert ask(server.url, tmp_path, on_notice=notices.append).text == "whole"
    assert len(notices) == 1
    assert "trying again" in notices[0]


@pytest.mark.parametrize(("retries", "attempts"), [(HASTY, 3), (RetryPolicy(backoff=(0, 600)), 2)])
def test_retries_end_with_the_backoff_or_the_time_allowed(tmp_path, retries, attempts):
    with (
        FakeOllama(lambda request: FAILURES["error line"]) as server,
        pytest.raises(BackendError, match="crashed"),
    ):
        ask(server.url, tmp_path, retries=retries)
    assert len(server.requests) == attempts


@pytest.mark.parametrize("prepared", [True, False])
def test_a_server_that_goes_away_during_a_run_is_a_backend_error(tmp_path, prepared):
    async def use(model):
        if prepared:
            await model.prepare("coder:1.5b")
        running.close()
        await model.chat(question(), Listener())

    with ExitStack() as running, pytest.raises(BackendError, match="ollama serve"):
        with_model(running.enter_context(FakeOllama()).url, tmp_path, use)


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (
            {"error": "the input length exceeds the context length", "status": 400},
            PromptTooLargeError,
            "2048",
        ),
        ({"error": "request exceeds the available context size", "status": 400}, PromptTooLargeError, "2048"),
        ({"error": "model not found", "status": 404}, UsageError, "ruchat model pull"),
        ({"error": "invalid format", "status": 400}, UsageError, "invalid format"),
        ({"error": 'option "seed" must be of type integer'}, UsageError, "seed"),
        ({"error": "model requires more system memory"}, BackendError, "smaller model"),
        ([done(remote_host="https://cloud.example")], UsageError, "cloud-backed"),
    ],
)
def test_what_a_retry_cannot_mend_is_reported_at_once(tmp_path, answer, error, message):
    with FakeOllama(lambda request: answer) as server, pytest.raises(error, match=message):
        ask(server.url, tmp_path)
    assert len(server.requests) == 1


def test_an_embedder_is_refused(tmp_path):
    embedder = FakeModel(capabilities=("embedding",))
    with FakeOllama(models=[embedder]) as server, pytest.raises(UsageError, match="cannot chat"):
        with_model(server.url, tmp_path, lambda model: model.prepare(embedder.name))


@pytest.mark.parametrize(
    ("start", "limit", "message"),
    [([piece("half")], "stall", "stalled"), ([], "first_token", "no reply began")],
)
def test_silence_has_a_limit(tmp_path, start, limit, message):
    def hang(request):
        yield from start
        server.closing.wait()

    with FakeOllama(hang) as server, pytest.raises(BackendError, match=message):
        ask(server.url, tmp_path, timeouts=Timeouts(**{limit: 0.05}))


def test_a_slow_start_is_waited_for_with_notices(tmp_path):
    notices, told = [], threading.Semaphore(0)

    def load(request):
        for _ in range(3):
            told.acquire(timeout=30)
        return [done(message={"content": "ready"})]

    def on_notice(notice):
        notices.append(notice)
        told.release()

    with FakeOllama(load) as server:
        reply = ask(server.url, tmp_path, timeouts=Timeouts(notice=0.05), on_notice=on_notice)
    assert (reply.text, len(server.requests)) == ("ready", 1)
    assert len(notices) >= 3
    assert all("loading" in notice for notice in notices)


def test_time_in_the_queue_behind_another_request_does_not_count(tmp_path):
    turn, notices = threading.Lock(), []
    lengths = iter([50, 1])

    def one_at_a_time(request):
        with turn:
            for number in range(next(lengths)):
                yield piece(str(number))
                time.sleep(0.05)
            yield done()

    async def use(model):
        await asyncio.gather(*(model.chat(question(), Listener(on_notice=notices.append)) for _ in range(2)))

    with FakeOllama(one_at_a_time) as server:
        with_model(server.url, tmp_path, use, Timeouts(first_token=1.5, notice=0.5))
    assert len(server.requests) == 2
    assert any("another request" in notice for notice in notices)


def test_concurrent_requests_overlap_up_to_a_bound(tmp_path):
    together, arrived = threading.Barrier(8), []

    def respond(request):
        together.wait(30)
        arrived.append(len(server.requests))
        together.wait(30)
        return request["messages"][0]["content"]

    async def use(model):
        return await asyncio.gather(*(model.chat(question(str(number)), Listener()) for number in range(16)))

    with FakeOllama(respond) as server:
        replies = with_model(server.url, tmp_path, use)
    assert [reply.text for reply in replies] == [str(number) for number in range(16)]
    assert set(arrived) == {8, 16}


def test_cancellation_closes_the_stream(tmp_path):
    async def use(model):
        started = asyncio.Event()
        chat = asyncio.create_task(model.chat(question(), Listener(on_text=lambda text: started.set())))
        await started.wait()
        chat.cancel()
        with pytest.raises(asyncio.CancelledError):
            await chat
        return await asyncio.to_thread(server.hung_up.wait, 30)

    with FakeOllama(lambda request: map(piece, map(str, itertools.count()))) as server:
        assert with_model(server.url, tmp_path, use)


@pytest.mark.parametrize(("on_gpu", "warnings"), [(60, 1), (100, 0), (0, 0), (None, 0)])
def test_a_spill_off_the_gpu_is_mentioned_once(tmp_path, on_gpu, warnings):
    notices = []

    async def use(model):
        for _ in range(2):
            await model.chat(question(), Listener(on_notice=notices.append))

    with FakeOllama() as server:
        server.running = [{"name": "coder:1.5b", "size": 100, "size_vram": on_gpu}]
        if on_gpu is None:
            server.overrides["/api/ps"] = (404, b"404 page not found")
        with_model(server.url, tmp_path, use)
    assert ["60%" in notice for notice in notices] == [True] * warnings
