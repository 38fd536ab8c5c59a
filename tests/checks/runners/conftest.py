import pytest


@pytest.fixture
def project(project, monkeypatch):
    """As in a new terminal, where no environment is active."""
    monkeypatch.delenv("VIRTUAL_ENV")
    return project
