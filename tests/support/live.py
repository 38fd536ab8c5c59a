"""What live tests need from the machine. Whatever is missing skips a test, or fails it in CI."""

import functools
import os
import shutil

import httpx
import pytest

from ruchat.models.connection import parse_host

CHAT_MODEL = "smollm2:135m"
EMBEDDER = "all-minilm:latest"
_SOURCES = {
    CHAT_MODEL: "HuggingFaceTB/SmolLM2-135M-Instruct",
    EMBEDDER: "sentence-transformers/all-MiniLM-L6-v2",
}


def unavailable(reason):
    if os.environ.get("RUCHAT_TEST_REQUIRE_LIVE") == "1":
        pytest.fail(f"{reason} (RUCHAT_TEST_REQUIRE_LIVE=1 forbids skipping)", pytrace=False)
    pytest.skip(reason)


def require_program(name):
    """The program's path."""
    return shutil.which(name) or unavailable(f"{name} is not installed")


@functools.cache
def _installed(url):
    try:
        response = httpx.get(f"{url}/api/tags", trust_env=False, timeout=30).raise_for_status()
        return {model["name"] for model in response.json()["models"]}
    except (httpx.HTTPError, ValueError, KeyError):
        return None


def _require_model(host, name):
    if name not in _installed(host):
        unavailable(f"Ollama has no {name}; get it with `ruchat model import {_SOURCES[name]} --name {name}`")
    return name


def _ollama():
    url = parse_host(os.environ.get("OLLAMA_HOST", ""))
    if _installed(url) is None:
        unavailable(f"no Ollama answers at {url}")
    return url


def ollama_with_models():
    """For a fixture of a wider scope than those below."""
    for name in _SOURCES:
        _require_model(_ollama(), name)
    return _ollama()


@pytest.fixture
def live_host():
    """The URL of the Ollama at OLLAMA_HOST."""
    return _ollama()


@pytest.fixture
def live_chat_model(live_host):
    return _require_model(live_host, CHAT_MODEL)


@pytest.fixture
def live_embedder(live_host):
    return _require_model(live_host, EMBEDDER)
