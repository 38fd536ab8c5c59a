"""A llama-server and an Ollama of a test's own, on loopback."""

import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.agent import free_port, until
from tests.support.live import require_program, unavailable


@contextmanager
def _running(command, folder, health, variables):
    with (folder / "log").open("w") as log:
        environment = os.environ | {"HOME": str(folder)} | variables
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        until(lambda: server.poll() is not None or _answers(health), seconds=300)
        assert server.poll() is None, (folder / "log").read_text()
        yield
    finally:
        server.terminate()
        server.wait()


def _answers(url):
    try:
        return httpx.get(url, trust_env=False, timeout=120).is_success
    except httpx.TransportError:
        return False


@contextmanager
def own_ollama(folder):
    url = f"http://127.0.0.1:{free_port()}"
    settings = {"OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1", "OLLAMA_MODELS": str(folder)}
    with _running([require_program("ollama"), "serve"], folder, url, settings):
        yield url


@contextmanager
def own_llama_server(folder, *flags):
    port = free_port()
    command = [require_program("llama-server"), "--host", "127.0.0.1", "--port", port, "--offline", "-t", 1]
    url, cache = f"http://127.0.0.1:{port}", {"LLAMA_CACHE": str(folder / "cache")}
    with _running([*map(str, [*command, *flags])], folder, f"{url}/health", cache):
        yield f"{url}/v1"


def hold_to_one_thread(ollama, model):
    """Threads that wait for each other crawl on a busy machine."""
    body = {"model": model, "from": model, "parameters": {"num_thread": 1}, "stream": False}
    httpx.post(f"{ollama}/api/create", json=body, trust_env=False, timeout=60).raise_for_status()


def weights_of(ollama, model):
    """The GGUF file behind a model, so that llama-server runs the very same one."""
    shown = httpx.post(f"{ollama}/api/show", json={"model": model}, trust_env=False, timeout=60).json()
    path = Path(re.search(r"^FROM (.+)", shown["modelfile"], re.MULTILINE)[1])
    return path if os.access(path, os.R_OK) else unavailable(f"Ollama's file {path} cannot be read")
