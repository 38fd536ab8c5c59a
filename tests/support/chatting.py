"""Drives a model client and its server from synchronous tests."""

import asyncio
from contextlib import aclosing

from ruchat.core.chat import ChatRequest, Listener, Message
from ruchat.models.client import ModelClient, RetryPolicy, Timeouts
from ruchat.models.connect import open_server
from ruchat.models.ollama.server import OllamaServer

TIMEOUTS = Timeouts()
HASTY = RetryPolicy(backoff=(0.01, 0.01))


def question(text="Hello", **fields):
    messages = (Message(role="user", content=text),)
    defaults = {
        "role": "Worker",
        "model": "coder:1.5b",
        "messages": messages,
        "window": 2048,
        "max_tokens": 64,
    }
    return ChatRequest(**defaults | fields)


def with_server(url, use, memory_bytes=None):
    """The result of `await use(server)`."""

    async def run():
        opened = aclosing(OllamaServer(url, memory_bytes)) if memory_bytes else open_server(url)
        async with opened as server:
            return await use(server)

    return asyncio.run(run())


def with_model(url, cache_dir, use, timeouts=TIMEOUTS, retries=HASTY):
    return with_server(url, lambda server: use(ModelClient(server, cache_dir, timeouts, retries)))


def ask(url, cache_dir, request=None, timeouts=TIMEOUTS, retries=HASTY, **listener):
    def chat(model):
        return model.chat(request or question(), Listener(**listener))

    return with_model(url, cache_dir, chat, timeouts, retries)
