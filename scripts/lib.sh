# shellcheck shell=bash
# Shared by scripts/quickstart, scripts/test and .ci/run. Written for bash 3.2, which macOS ships.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TOOLS=$ROOT/.tools
VENV=$ROOT/.venv
STARTED_OLLAMA=

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 2; }
have() { command -v "$1" >/dev/null 2>&1; }
ruchat() { "$VENV/bin/ruchat" "$@"; }

# Puts what earlier calls installed on the PATH, behind the user's own programs.
use_tools() {
    local folder
    for folder in "$TOOLS"/*/bin; do
        case ":$PATH:" in
            *":$folder:"*) ;;
            *) if [ -d "$folder" ]; then PATH=$PATH:$folder; fi ;;
        esac
    done
}

find_python() {
    local name
    for name in python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    die "ruchat needs Python 3.11 or newer. Install it, then run this again."
}

# It installs in seconds what takes pip minutes.
ensure_uv() {
    if have uv; then return; fi
    { "$(find_python)" -m venv --clear "$TOOLS/uv" &&
        "$TOOLS/uv/bin/python" -m pip install --quiet --disable-pip-version-check uv; } ||
        die "uv could not be installed."
    use_tools
}

# ensure_venv EXTRA: installs ruchat into .venv, again only when pyproject.toml or the folder has changed.
ensure_venv() {
    local target=$ROOT${1:+[$1]} stamp=$VENV/.installed${1:+-$1} python wanted
    wanted=$(echo "$ROOT" | cat - "$ROOT/pyproject.toml" | cksum)
    if ! "$VENV/bin/python" -c '' 2>/dev/null; then
        python=$(find_python) || exit
        say "Making the virtual environment in .venv"
        "$python" -m venv --clear "$VENV" ||
            die "Python cannot make a virtual environment. On Debian and Ubuntu, install python3-venv."
    fi
    if [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]; then return; fi
    say "Installing ruchat and its dependencies"
    if have uv; then
        uv pip install --quiet --compile-bytecode --python "$VENV/bin/python" --editable "$target"
    else
        "$VENV/bin/python" -m pip --version >/dev/null 2>&1 || "$VENV/bin/python" -m ensurepip >/dev/null
        "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$target"
    fi || die "The installation failed. See the messages above, then run this again."
    echo "$wanted" >"$stamp"
}

# For one test. In .venv, a pytest plugin that comes with it would add a second to every check that the tests run.
ensure_langgraph() {
    if [ -d "$TOOLS/langgraph" ]; then return; fi
    ensure_uv
    uv pip install --quiet --python "$VENV/bin/python" --target "$TOOLS/langgraph" langgraph ||
        die "LangGraph could not be installed."
}

# ensure_folder NAME COMMAND...: the command fills its working folder, which then becomes .tools/NAME.
ensure_folder() {
    local folder=$TOOLS/$1
    if [ -d "$folder" ]; then return; fi
    say "Installing $1 in .tools"
    rm -rf "$folder.part"
    mkdir -p "$folder.part"
    (cd "$folder.part" && "${@:2}" >/dev/null) || die "$1 could not be installed."
    mv "$folder.part" "$folder"
    use_tools
}

# For tests/checks/runners, whose projects install these without a network. The versions work on Node.js 20.
ensure_test_runners() {
    local package npm="npm install --silent --no-audit --no-fund --prefix ."
    ensure_uv
    ensure_folder wheels uv tool run --quiet --python "$VENV/bin/python" pip download --quiet django pytest
    # shellcheck disable=SC2086
    for package in jest@30 vitest@4 mocha@11; do ensure_folder "${package%@*}" $npm "$package"; done
    # shellcheck disable=SC2086
    for package in pnpm@10 yarn@1; do have "${package%@*}" || ensure_folder "${package%@*}" $npm --global "$package"; done
    have tox || UV_TOOL_DIR=$TOOLS/tox/lib UV_TOOL_BIN_DIR=$TOOLS/tox/bin \
        uv tool install --quiet --python "$VENV/bin/python" tox || die "tox could not be installed."
    use_tools
}

# Maven with what it would download, as Debian keeps it in /usr/share/maven-repo.
ensure_maven() {
    if have mvn && have javac && [ -d /usr/share/maven-repo/org/apache/maven/plugins/maven-surefire-plugin ]; then
        return
    fi
    apt_install maven default-jdk-headless junit5 libmaven-compiler-plugin-java libmaven-resources-plugin-java \
        libsurefire-java || die "The tests need Maven and its plugins, and apt-get could not install them."
}

# conda_install PROGRAM PACKAGE: from conda-forge into .tools/PROGRAM.
conda_install() {
    local manager
    for manager in micromamba mamba conda; do
        have "$manager" || continue
        say "Installing $1 with $manager"
        mkdir -p "$TOOLS"
        rm -rf "${TOOLS:?}/$1"
        if "$manager" create --quiet --yes --prefix "$TOOLS/$1" --override-channels -c conda-forge "$2" >&2; then
            use_tools
            have "$1" && return
        fi
    done
    return 1
}

# apt_install PACKAGE...: only where that needs no password.
apt_install() {
    local run="env DEBIAN_FRONTEND=noninteractive"
    have apt-get || return 1
    if [ "$(id -u)" != 0 ]; then
        sudo -n true 2>/dev/null || return 1
        run="sudo -n $run"
    fi
    say "Installing $* with apt-get"
    $run apt-get update -qq >/dev/null || true
    $run apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
}

# ensure_program PROGRAM CONDA_PACKAGE DEBIAN_PACKAGE
ensure_program() {
    have "$1" || conda_install "$1" "$2" || apt_install "$3"
}

ensure_bubblewrap() {
    if [ "$(uname -s)" != Linux ]; then return; fi
    have bwrap || apt_install bubblewrap || conda_install bwrap bubblewrap ||
        say "bubblewrap could not be installed, so checks are less contained. See docs/safety.md."
}

ensure_ollama() {
    local package=ollama
    if have ollama; then return; fi
    # The CUDA build is gigabytes larger.
    if [ "$(uname -s)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then package='ollama=*=cpu*'; fi
    conda_install ollama "$package" || { have brew && brew install ollama >&2; } ||
        die "Ollama is missing, and micromamba, conda or Homebrew could not install it." \
            "Get it from https://ollama.com/download, then run this again."
}

# For the tests, which run the smallest model on it.
ensure_llama_server() {
    local package=llama.cpp
    if have llama-server; then return; fi
    if [ "$(uname -s)" = Linux ]; then package='llama.cpp=*=cpu*'; fi
    conda_install llama-server "$package" || { have brew && brew install llama.cpp >&2; } ||
        die "The tests need llama-server, and micromamba, conda or Homebrew could not install it."
}

# The server that ruchat would use.
ollama_url() {
    "$VENV/bin/python" - <<'PYTHON'
import sys
from ruchat.config.layers import load_settings
from ruchat.core.errors import RuchatError
from ruchat.models.connection import parse_host
try:
    print(parse_host(load_settings(None).host))
except RuchatError as error:
    sys.exit(f"error: {error}")
PYTHON
}

ollama_answers() {
    "$VENV/bin/python" - "$1" 2>/dev/null <<'PYTHON'
import sys, httpx
httpx.get(sys.argv[1] + "/api/version", trust_env=False, timeout=5)
PYTHON
}

free_port() {
    "$VENV/bin/python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# start_ollama URL: leaves the server's process id in STARTED_OLLAMA.
start_ollama() {
    local log=$TOOLS/ollama.log deadline=$((SECONDS + 90))
    mkdir -p "$TOOLS"
    say "Starting Ollama at $1 (log: $log)"
    set -m # a process group of its own keeps the terminal's Ctrl-C away from it
    OLLAMA_HOST=$1 OLLAMA_NO_CLOUD=1 nohup ollama serve </dev/null >"$log" 2>&1 &
    STARTED_OLLAMA=$!
    set +m
    until ollama_answers "$1"; do
        if ! kill -0 "$STARTED_OLLAMA" 2>/dev/null || [ "$SECONDS" -gt "$deadline" ]; then
            tail -n 5 "$log" >&2
            stop_ollama
            die "Ollama did not start. See $log."
        fi
        sleep 0.5
    done
}

stop_ollama() {
    if [ -n "$STARTED_OLLAMA" ] && kill "$STARTED_OLLAMA" 2>/dev/null; then
        wait "$STARTED_OLLAMA" 2>/dev/null || true
    fi
    STARTED_OLLAMA=
}

use_tools
