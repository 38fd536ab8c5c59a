import pytest

from ruchat.sandbox.variables import inherited


@pytest.mark.parametrize("name", ["PATH", "CARGO_HOME", "PYENV_VERSION", "NVM_BIN", "NODE_ENV", "LC_ALL"])
def test_toolchain_and_project_variables_pass(name):
    assert inherited({name: "x"}, (), network=False) == {name: "x"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GITHUB_TOKEN", "x"),
        ("DATABASE_URL", "x"),
        ("SSH_AUTH_SOCK", "x"),
        ("NVM_AUTH_HEADER", "x"),
        ("CONDA_API_KEY", "x"),
        ("GOPROXY", "https://me:word@example.com"),
    ],
)
def test_secrets_and_unknown_variables_pass_only_when_the_user_names_them(name, value):
    assert inherited({name: value}, (), network=True) == {}
    assert inherited({name: value}, (name[:5] + "*",), network=True) == {name: value}


def test_proxies_pass_only_with_the_network():
    proxy = {"https_proxy": "http://127.0.0.1:1"}
    assert (inherited(proxy, (), network=False), inherited(proxy, (), network=True)) == ({}, proxy)


def test_a_command_sees_only_those(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "made-up")
    monkeypatch.setenv("SHOP_REGION", "north")
    output = project.run("env", pass_env=("SHOP_REGION",)).output
    assert "made-up" not in output and "SHOP_REGION=north" in output
