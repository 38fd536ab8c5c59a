"""A pool of hosts."""

import asyncio
import os
import socket
import subprocess
import threading
from contextlib import ExitStack, asynccontextmanager

import httpx
import pytest

from ruchat.config.layers import load_settings
from ruchat.config.settings import config_dir
from ruchat.core.chat import ChatRequest, Listener, Message
from ruchat.core.errors import BackendError, UsageError
from ruchat.core.events import ModelAnswered, Proposed
from ruchat.models.client import RetryPolicy
from ruchat.models.ollama.server import OllamaServer
from ruchat.models.pool import Pool
from tests.support.agent import FIX, as_json, free_port, returning, run_agent, until
from tests.support.fake_ollama import FakeModel, FakeOllama, piece
from tests.support.live import require_program, unavailable
from tests.support.repos import write
from tests.support.serving import APPROVAL, MEDIUM, is_review, writer

HASTY = RetryPolicy(deadline=0.3, cooldowns=(0.2,))
CHECK = "grep -q 'a + b' calc.py"


@pytest.fixture
def servers():
    with ExitStack() as stack:
        yield lambda count, *given: [stack.enter_context(FakeOllama(*given)) for _ in range(count)]


@asynccontextmanager
async def pool_of(urls, folder, retries=HASTY):
    servers = [OllamaServer(url) for url in urls]
    yield Pool(servers, {}, folder, retries=retries)
    for each in servers:
        await each.aclose()


async def answerer(pool, *turns, role="Worker", model="coder:1.5b"):
    messages = tuple(Message(role="user", content=turn) for turn in turns or ["Hello"])
    request = ChatRequest(role=role, model=model, messages=messages, window=2048, max_tokens=4)
    return (await pool.chat(request, Listener())).host


def test_pools_of_one_user_spread_requests_and_share_each_hosts_limit(servers, tmp_path):
    meeting, crowded, busy = threading.Barrier(3), [], set()
    hosts = servers(3)
    for host in hosts:

        def respond(request, url=host.url):
            crowded.append(url in busy)
            busy.add(url)
            meeting.wait(30)  # passes only while all three hosts work
            busy.discard(url)
            return "OK"

        host.respond = respond

    async def ask():
        async with pool_of([each.url for each in hosts], tmp_path) as pool:
            return await asyncio.gather(*(answerer(pool) for _ in range(3)))

    async def twice():
        return await asyncio.gather(ask(), ask())

    asyncio.run(twice())
    assert [len(each.requests) for each in hosts] == [2, 2, 2] and not any(crowded)


def test_a_prompt_goes_where_its_start_is_cached(servers, tmp_path):
    async def ask():
        async with pool_of([each.url for each in servers(2)], tmp_path) as pool:
            first = await asyncio.gather(
                answerer(pool, "Apples", role="A"), answerer(pool, "Pears", role="B")
            )
            later = [await answerer(pool, "Pears again"), await answerer(pool, "Other", "More", role="A")]
            return first, later

    first, later = asyncio.run(ask())
    assert first[0] != first[1] and later == first[::-1]


def test_only_hosts_with_the_commonest_digest_serve(servers, tmp_path):
    odd, absent, *usual = servers(4)
    odd.models, absent.models = [FakeModel(listed={"digest": "f" * 64})], []

    async def ask():
        async with pool_of([each.url for each in (odd, absent, *usual)], tmp_path) as pool:
            return await asyncio.gather(*(answerer(pool) for _ in range(6)))

    assert set(asyncio.run(ask())) == {each.url for each in usual}


def test_a_host_that_gives_no_digest_serves_beside_those_that_do(servers, tmp_path):
    silent, usual = servers(2)
    silent.models = [FakeModel(listed={"digest": ""})]

    async def ask():
        async with pool_of([silent.url, usual.url], tmp_path) as pool:
            return await asyncio.gather(answerer(pool), answerer(pool)), await pool.facts("coder:1.5b")

    hosts, facts = asyncio.run(ask())
    assert set(hosts) == {silent.url, usual.url} and facts.digest == FakeModel().listing()["digest"]


@pytest.mark.parametrize("fault", [[piece("half a")], {"error": "runner crashed"}, [b"not json"]])
def test_a_failing_host_is_passed_over_and_taken_back(servers, tmp_path, fault):
    flaky, steady = servers(2)
    flaky.respond = lambda request: fault

    async def ask():
        async with pool_of([flaky.url, steady.url], tmp_path) as pool:
            assert await answerer(pool) == steady.url
            flaky.respond = steady.respond
            await asyncio.sleep(0.25)
            return await asyncio.gather(answerer(pool), answerer(pool))

    assert set(asyncio.run(ask())) == {flaky.url, steady.url}


def test_a_host_that_hangs_is_not_waited_for(servers, tmp_path):
    async def ask():
        with socket.create_server(("127.0.0.1", 0)) as frozen:
            async with pool_of(
                [f"127.0.0.1:{frozen.getsockname()[1]}", steady.url], tmp_path, RetryPolicy()
            ) as pool:
                return await answerer(pool)

    [steady] = servers(1)
    assert asyncio.run(ask()) == steady.url


def test_a_pool_in_which_all_fail_is_given_up(servers, tmp_path):
    async def ask():
        async with pool_of(
            [each.url for each in servers(2, lambda request: {"error": "no"})], tmp_path
        ) as pool:
            await answerer(pool)

    with pytest.raises(BackendError, match="No host can answer"):
        asyncio.run(ask())


def test_a_role_is_pinned_and_the_journal_says_who_answered(calc, servers):
    shared, own = servers(2, writer(FIX), [MEDIUM])
    pinned = own.url.replace("//", "//ann:hunter2@")
    write(config_dir(), {"config.toml": f"hosts = ['{shared.url}']\nroles.critic.host = '{pinned}'"})
    run = run_agent(calc, check=CHECK)
    hosts = {(each.request.role, each.reply.host) for each in run.of(ModelAnswered)}
    assert hosts == {("Worker", shared.url), ("Critic_0", own.url), ("Critic_1", own.url)}
    assert "hunter2" not in str(run.events)


def test_candidates_after_the_first_are_written_side_by_side(calc, servers):
    replies, meeting = iter([returning("a * b"), returning("b - a"), FIX]), threading.Barrier(2)

    def respond(request):
        if is_review(request):
            return APPROVAL
        reply = next(replies)
        if "a * b" not in reply:
            meeting.wait(30)
        return reply

    hosts = [each.url for each in servers(2, respond, [MEDIUM])]
    run = run_agent(calc, hosts=hosts, check=CHECK, technique={"ladder": ["files"]})
    assert run.result.status == "committed" and len(run.seen_by("Worker")) == 3 >= len(run.of(Proposed))


@pytest.mark.parametrize("text", ["hosts = ['box']", "roles.Worker.host = 'box'", "nats.queue = 'q'"])
def test_a_repository_names_no_host(tmp_path, text):
    write(tmp_path, {"ruchat.toml": text})
    with pytest.raises(UsageError, match="cannot set"):
        load_settings(tmp_path)


def test_doctor_and_the_list_of_models_cover_every_host(calc, servers):
    full, empty = servers(2, writer(), [MEDIUM])
    empty.models, down = [], f"http://127.0.0.1:{free_port()}"
    env = {"RUCHAT_HOSTS": f"{down}, {full.url},{empty.url}"}
    hosts = as_json(calc, "model", "list", env=env)["hosts"]
    assert [(len(each["models"]), bool(each["problem"])) for each in hosts] == [
        (0, True),
        (1, False),
        (0, False),
    ]
    report = as_json(calc, "doctor", env=env)
    warnings = " ".join(each["detail"] for each in report["checks"] if each["status"] == "warning")
    assert report["ok"] and down in warnings and f"is not on {empty.url}" in warnings


@pytest.mark.live
def test_two_real_servers_share_the_work_and_one_may_die(live_host, live_chat_model, tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    env = os.environ | {"OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1", "OLLAMA_NOPRUNE": "1"}

    def start():
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        server = subprocess.Popen([require_program("ollama"), "serve"], env=env, **quiet)
        stack.callback(server.wait)
        stack.callback(server.terminate)
        until(is_up)
        return server

    def is_up():
        try:
            return httpx.get(f"{url}/api/version", trust_env=False).is_success
        except httpx.HTTPError:
            return False

    async def both(pool):
        return set(await asyncio.gather(*(answerer(pool, model=live_chat_model) for _ in range(2))))

    async def story():
        second = start()
        async with pool_of([url, live_host], tmp_path, RetryPolicy(cooldowns=(1,))) as pool:
            if url not in (await pool.facts(live_chat_model)).hosts:
                unavailable("a second Ollama does not see the first one's models; set OLLAMA_MODELS")
            assert await both(pool) == {url, live_host}
            second.terminate()
            second.wait()
            assert await both(pool) == {live_host}
            start()
            await asyncio.sleep(1)
            assert await both(pool) == {url, live_host}

    with ExitStack() as stack:
        asyncio.run(story())
