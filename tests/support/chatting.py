"""Drives the Ollama backend from synchronous tests."""

import asyncio
from dataclasses import replace

from ruchat.core.chat import ChatRequest, Listener, Message
from ruchat.models.ollama.catalog import InstalledModels
from ruchat.models.ollama.connection import Connection
from ruchat.models.ollama.server import OllamaModel, Patience

HASTY = replace(Patience(), backoff=(0.01, 0.01))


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


def with_model(url, cache_dir, use, patience=HASTY):
    """The result of `await use(model)`."""

    async def run():
        async with Connection(url) as connection:
            return await use(OllamaModel(connection, InstalledModels(connection), cache_dir, patience))

    return asyncio.run(run())


def ask(url, cache_dir, request=None, patience=HASTY, **listener):
    return with_model(
        url, cache_dir, lambda model: model.chat(request or question(), Listener(**listener)), patience
    )


def with_catalog(url, use, memory_bytes=None):
    async def run():
        async with Connection(url) as connection:
            return await use(InstalledModels(connection, memory_bytes))

    return asyncio.run(run())
