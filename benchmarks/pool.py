"""Throughput of a pool. The hosts are stand-ins that take a fixed time and serve one request at once.

python -m benchmarks.pool
"""

import asyncio
import os
import tempfile
import threading
import time
from contextlib import ExitStack

from ruchat.config.settings import Settings
from ruchat.core.chat import ChatRequest, Listener, Message
from ruchat.models.connect import connect
from tests.support.fake_ollama import FakeModel, FakeOllama

LATENCY_SECONDS = 0.5
REQUESTS = 48


def stand_in() -> FakeOllama:
    turn = threading.Lock()

    def respond(request: object) -> str:
        with turn:
            time.sleep(LATENCY_SECONDS)
        return "OK"

    return FakeOllama(respond)


async def requests_a_second(hosts: list[str]) -> float:
    async with connect(Settings(hosts=tuple(hosts))) as backend:
        name, began = FakeModel().name, time.perf_counter()
        questions = ((Message(role="user", content=f"Question {number}"),) for number in range(REQUESTS))
        requests = (
            ChatRequest(role="Critic_0", model=name, messages=q, window=2048, max_tokens=8) for q in questions
        )
        await asyncio.gather(*(backend.model.chat(request, Listener()) for request in requests))
        return REQUESTS / (time.perf_counter() - began)


if __name__ == "__main__":
    with ExitStack() as stack:
        os.environ["XDG_CACHE_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
        urls = [stack.enter_context(stand_in()).url for _ in range(4)]
        rates = {count: asyncio.run(requests_a_second(urls[:count])) for count in (1, 2, 4)}
    for count, rate in rates.items():
        print(f"{count} stand-in hosts: {rate:.2f} requests a second, {rate / rates[1]:.2f} times")
