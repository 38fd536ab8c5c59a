"""A team is validated before any model is asked."""

import json

import pytest

from ruchat.config.settings import Settings, config_dir
from ruchat.core.errors import UsageError
from ruchat.teams.files import Folders
from ruchat.teams.roles import roles_of
from tests.support.repos import write
from tests.support.teams import CONFIGS, load_team

EVERY_TEAM = [*Folders(None).names(), *sorted(map(str, (CONFIGS / "teams").iterdir()))]
ASKER = "stages.A = { kind = 'role', next = { done = 'end', stuck = 'end' } }\nstart = 'A'\n"


def own(root, **teams):
    write(root, {f".ruchat/teams/{name}.toml": text for name, text in teams.items()})


def test_the_repositorys_team_wins_and_may_extend_the_one_it_hides(tmp_path):
    write(config_dir(), {"teams/default.toml": "extends = 'default'\nlimits = { rounds = 9, attempts = 9 }"})
    write(tmp_path, {".ruchat/teams/default.json": '{"limits": {"rounds": 2}}'})

    team = load_team("default", tmp_path)
    assert (team.limits.rounds, team.limits.attempts, team.start) == (2, 9, "Scoper")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("stages.Summarizer.next.done = 'Architect'", "has no edge with a `max`"),
        ("stages.Worker.next.done = 'Chekcs'", "'Chekcs', which is not a stage"),
        ("stages.Extra = { kind = 'checks', next = { passed = 'end' } }", "no edge for the signal 'failed'"),
        ("critics.x = { task = 'y', blocks = true }", "Did you mean 'blocking'"),
    ],
)
def test_a_team_that_could_go_astray_is_refused(tmp_path, text, said):
    write(tmp_path, {"team.toml": f"extends = 'default'\n{text}"})
    with pytest.raises(UsageError, match=said):
        load_team(str(tmp_path / "team.toml"), tmp_path)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (ASKER + "stages.B = { kind = 'librarian', next.done = 'A' }", "stages.B is unreachable"),
        (ASKER.replace("done = 'end'", "done = 'A'"), "stages.A.next.done: the cycle A -> A"),
        (ASKER.replace("done = 'end'", "done = { to = 'end', max = 1, spent = 'A' }"), "the cycle A -> A"),
        (
            ASKER.replace("'role',", "'role', when = [{ pattern = 'x', to = 'A' }],"),
            "stages.A.when.0: the cy",
        ),
        (ASKER.replace("'role',", "'role', when = [{ pattern = '(', to = 'end' }],"), "when.0.pattern is no"),
        (ASKER.replace("stuck =", "passed = 'end', stuck ="), "stages.A.next.passed is never signalled"),
        (ASKER.replace("'role'", "'wroker'"), "stages.A.kind.*Did you mean 'worker'"),
        (ASKER.replace("'role',", "'scoper', task = 'x',"), "stages.A.task means nothing"),
        (ASKER.replace("'role',", "'team', team = 'mine',"), "stages.A.team: 'mine' is recursive"),
        (ASKER.replace("'role',", "'team', team = 'absent',"), "stages.A.team: There is no team 'absent'"),
        (ASKER.replace("'role'", "'team'"), "stages.A needs `team`"),
        ("process = 'parallel'\nstages.W.kind = 'worker'", "branches.W: a branch must be read-only"),
        ("process = 'sequential'\nstages.C.kind = 'commit'", "stages.C commits only what has passed"),
        ("process = 'sequentail'", "Did you mean 'sequential'"),
        ("extends = 'default'\nstages.Commit.next.done = 'Worker'", "stages.Commit: a run makes one commit"),
        ("roles.Wroker.model = 'x'", "roles: .*Did you mean 'Worker'"),
        ("roles.worker.model = 'x'\nroles.WORKER.model = 'y'", "given twice"),
        ("extend = 'solo'", "Did you mean 'extends'"),
        ("enabled = 'no'", "enabled: write true or false"),
        ("process = 'sequential'\nstages.W.kind = 'worker'", "stages.W changes files, which would be lost"),
        ("stages.Worker.next.stuck = 'end'", "needs `start`, `process`, or `extends"),
        ("roles.Worker.options.temperature = nan", "finite"),
        ("stages = 3", "stages: give a table"),
    ],
)
def test_a_refusal_names_the_file_and_the_key(tmp_path, text, said):
    own(tmp_path, mine=text)
    with pytest.raises(UsageError, match=f"mine.toml: .*{said}"):
        load_team("mine", tmp_path)


def test_teams_that_include_each_other_are_refused(tmp_path):
    own(tmp_path, a="process = 'hierarchical'\nteam = 'b'", b="process = 'hierarchical'\nteam = 'a'")
    with pytest.raises(UsageError, match=r"b.toml: stages.Manager.team: .*a -> b -> a"):
        load_team("a", tmp_path)


def test_inclusions_that_multiply_are_refused(tmp_path):
    def including(name):
        return "process = 'sequential'\n" + "".join(
            f"stages.S{n} = {{ kind = 'team', team = '{name}' }}\n" for n in range(10)
        )

    own(tmp_path, t9=ASKER, **{f"t{n}": including(f"t{n + 1}") for n in range(9)})
    with pytest.raises(UsageError, match="in all"):
        load_team("t0", tmp_path)


@pytest.mark.parametrize(
    ("text", "code"),
    [("rounds = [", "invalid"), ("start = 'Nowhere'", "invalid"), ("enabled = false", "disabled")],
)
@pytest.mark.parametrize("asked_for", ["default", "solo"])
def test_a_bad_override_never_falls_back(tmp_path, text, code, asked_for):
    own(tmp_path, default=text)
    with pytest.raises(UsageError) as refusal:
        load_team(asked_for, tmp_path)
    said = str(refusal.value)
    assert said.startswith(f"shadowed_{code}: ") and "ruchat doctor" in said
    assert ".ruchat/teams/default.toml" in said and "builtin/default.toml" in said


def test_one_critic_changes_in_a_few_lines(tmp_path):
    own(
        tmp_path,
        mine="[critics]\ncorrectness.enabled = false\nside-effects = { blocking = true, model = 'm' }",
    )
    team = load_team("mine", tmp_path)
    assert [(name, critic.blocking) for name, critic in team.critics.items()] == [("side-effects", True)]
    assert roles_of(team, Settings(model="general"))["Critic_0"].model == "m"


def test_an_inherited_stage_that_is_passed_by_goes(tmp_path):
    own(tmp_path, mine="extends = 'default'\nstages.Scoper.next.done = 'Architect'")
    assert "Librarian" not in load_team("mine", tmp_path).stages


def test_a_team_speaks_over_its_sub_team(tmp_path):
    own(
        tmp_path,
        inner="roles.Worker = { model = 'inner', prompt = 'Be brief.' }",
        outer="process = 'hierarchical'\nteam = 'inner'\nroles.worker.model = 'outer'",
    )
    worker = roles_of(load_team("outer", tmp_path), Settings())["Manager/Worker"]
    assert (worker.model, worker.prompt) == ("outer", "Be brief.")


def test_a_bom_crlf_and_letter_case_change_nothing(tmp_path):
    text = (CONFIGS / "teams/triage.toml").read_text()
    saved = text.replace("roles.Triage", "roles.TRIAGE").replace('"role"', '"Role"').replace("\n", "\r\n")
    write(tmp_path, {"triage.toml": saved.encode("utf-8-sig")})
    assert load_team(tmp_path / "triage.toml", tmp_path) == load_team(CONFIGS / "teams/triage.toml", tmp_path)


@pytest.mark.parametrize("reference", EVERY_TEAM, ids=lambda reference: reference.rpartition("/")[2])
def test_every_team_is_valid_and_survives_an_export(tmp_path, reference):
    team = load_team(reference, tmp_path)
    write(tmp_path, {"exported.json": json.dumps(team.model_dump(mode="json", exclude_unset=True))})
    assert load_team(tmp_path / "exported.json", tmp_path) == team
