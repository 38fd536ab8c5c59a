import pytest


@pytest.fixture
def project(project, no_repeats, monkeypatch):
    """As in a new terminal, where no environment is active."""
    monkeypatch.delenv("VIRTUAL_ENV")
    return project
