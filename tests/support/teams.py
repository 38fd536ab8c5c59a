"""Teams as a user would write them."""

from pathlib import Path

from ruchat.teams.files import Folders
from ruchat.teams.loading import TeamLoader
from tests.support.repos import write

CONFIGS = Path(__file__).parents[2] / "configs"


def load_team(reference, root):
    return TeamLoader(Folders(root)).load(str(reference))


def team_file(repo, text, name="team.toml"):
    """Beside the repository, so that the checkout stays clean."""
    write(repo.parent, {name: text})
    return str(repo.parent / name)


def example(name):
    return str(CONFIGS / "teams" / f"{name}.toml")
