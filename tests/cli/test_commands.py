import csv
import re
import shlex
import shutil
import warnings
from html.parser import HTMLParser

import distributed
import pytest
import xarray as xr
from PIL import Image
from typer.testing import CliRunner

import jaxrl_tab as rl
from jaxrl_tab.cli import app
from jaxrl_tab.cli.console import assignments, plain_messages
from jaxrl_tab.cli.study_file import load_environment
from jaxrl_tab.store.folder import Store, StoreWarning
from tests.study.support import assert_same_bits, cliff, contents, count_runs, output, python

NAME = "<b>=1+1"
STUDY = f"""
seeds = 6
steps = 300
bins = 4
keep = ["weights"]
env = "cliff_walking"

[agents."{NAME}"]
name = "QLearning"
alpha = [0.1, 0.5, 1e6]
initial_value = [0, -5]

[agents."=[red]q"]
name = "QLearning"
alpha = 0.5
"""


def call(*arguments, status=0):
    outcome = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome.stderr if status else outcome.stdout


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "study.toml"
    path.write_text(STUDY)
    return path


@pytest.fixture(scope="module")
def ran(study):
    return study.parent / "out", call("run", study, "--out", study.parent / "out")


def test_help_loads_no_numerical_library():
    process = python("-X", "importtime", "-m", "jaxrl_tab.cli", "--help")
    out, imports = process.communicate()
    assert all(f"\n  {command} " in out for command in ("run", "plan", "list", "report", "solve"))
    assert not re.search(r"\| +(jax|numpy|xarray|matplotlib)$", imports, re.MULTILINE)


def test_run_ranks_and_writes(ran):
    out, printed = ran
    assert printed.startswith("42 runs, ranked by step-weighted return (higher is better)")
    assert "12 of 42 runs diverged, in 2 of 7 settings" in printed
    assert "=[red]q" in printed
    stored = xr.load_dataset(out / "data.nc", group="%3D%5Bred%5Dq")
    assert_same_bits(stored.assign_attrs(agent="QLearning"), cliff(seeds=6).run().data)
    with (out / "ranking.csv").open() as file:
        rows = list(csv.DictReader(file))
    (own,) = (row for row in rows if row["agent"] == "'=[red]q")
    assert float(own["score"]) == pytest.approx(stored.step_weighted_return.mean())
    assert [row["diverged"] for row in rows] == ["0"] * 5 + ["6"] * 2
    with Image.open(out / "figure.png") as figure:
        assert figure.width > figure.height


def test_running_again_computes_nothing(study, ran, monkeypatch):
    runs = count_runs(monkeypatch)
    assert call("run", study, "--out", ran[0]) == ran[1]
    assert "to run    0\n" in call("plan", study, "--out", ran[0])
    assert "to run    28\n" in call("plan", study, "--out", ran[0], "--seeds", 10)
    assert not runs


def test_shards_then_a_scheduler_finish_one_study(study, ran, tmp_path):
    assert "6 of 42 runs are missing" in call("run", study, "--out", tmp_path, "--shard", "0/2")
    options = {"n_workers": 1, "processes": False, "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        printed = call("run", study, "--out", tmp_path, "--scheduler", cluster.scheduler_address)
    assert printed.splitlines()[:-1] == ran[1].splitlines()[:-1]


def test_the_report_is_self_contained_and_names_stay_text(ran):
    tags, texts = [], []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append((tag, dict(attributes)))

        def handle_data(self, text):
            texts.append(text)

    call("report", ran[0])
    Reader().feed((ran[0] / "report.html").read_text(encoding="utf-8"))
    assert not {"b", "script", "link"} & {tag for tag, _ in tags}
    sources = [attributes["src"] for _, attributes in tags if "src" in attributes]
    assert len(sources) == 4
    assert all(source.startswith("data:image/png") for source in sources)
    assert {NAME, "Divergence", "How to reproduce", STUDY} <= set(texts)


@pytest.mark.parametrize("text", ['{"command": "jaxrl', "", "[]", '{"command": "jaxrl-tab"}'])
def test_a_damaged_record_of_the_command_is_named_and_left_out(tmp_path, text):
    (tmp_path / "last-command.json").write_text(text)
    with pytest.warns(StoreWarning, match=r"last-command\.json: cut short .* writes it again"):
        assert Store(tmp_path).source() is None


def test_export(ran):
    call("export", ran[0])
    assert (ran[0] / "data.csv").read_text().count(f"\n{NAME},") == 6 * 6 * 4


def test_replay_lists_writes_and_animates(study, ran, tmp_path):
    run = ran[0], f"agent={NAME}", "alpha=0.5", "initial_value=0", "--seed", 2
    steps = rl.load(ran[0]).replay(NAME, alpha=0.5, initial_value=0, seed=2)
    printed = call("replay", *run, "--last", 3, "--study", study).splitlines()
    assert printed[2].split()[:4] == ["1", "1", "36", str(steps.action.values[0])]
    assert printed[5:] == ["The replay matches the stored run bit for bit."]
    call("replay", *run, "--out", tmp_path / "steps.csv")
    with (tmp_path / "steps.csv").open() as file:
        assert [float(row["reward"]) for row in csv.DictReader(file)] == list(steps.reward.values)
    call("replay", *run, "--last", 3, "--out", tmp_path / "run.gif")
    with Image.open(tmp_path / "run.gif") as movie:
        assert movie.n_frames == 4


def test_replay_takes_a_label_as_the_ranking_spells_it(ran):
    assert "matches" in call("replay", ran[0], "agent='=[red]q", "seed=0", "--last", 1)


def test_replay_finds_the_worst_and_the_best_seed(ran):
    scores = rl.load(ran[0])[NAME].step_weighted_return.sel(alpha=0.5, initial_value=0).mean("step")
    for word, extreme in (("worst", scores.min()), ("best", scores.max())):
        run = f"agent={NAME}", "alpha=0.5", "initial_value=0", f"seed={word}"
        seed = re.match(rf"The {word} seed is (\d)", call("replay", ran[0], *run, "--last", 1))[1]
        assert scores.sel(seed=int(seed)) == pytest.approx(extreme.item())


def test_a_report_says_when_the_last_command_made_only_some_of_its_runs(tmp_path):
    (study := tmp_path / "study.toml").write_text(
        STUDY.partition("[agents")[0] + "agent='QLearning'"
    )
    for more in (["--seeds", 8], []):
        call("run", study, "--out", tmp_path / "out", *more)
    call("report", tmp_path / "out")
    assert "That makes 6 of this page's 8 runs" in (tmp_path / "out/report.html").read_text()


def test_a_run_beside_an_unfinished_request_points_to_withdraw(study, ran, tmp_path):
    shutil.copytree(ran[0], tmp_path, dirs_exist_ok=True)
    call("run", study, "--out", tmp_path, "--seeds", 7, "--shard", "0/2")
    assert "`jaxrl-tab withdraw` takes" in call("run", study, "--out", tmp_path)
    assert "now holds a study of 42 runs" in call("withdraw", tmp_path)


def test_a_warning_is_printed_once(capsys):
    with plain_messages():
        warnings.simplefilter("always")
        for text in ("one", "two", "one"):
            warnings.warn(text, stacklevel=1)
    assert capsys.readouterr().err == "Warning: one\nWarning: two\n"


def test_ones_own_component_is_listed_by_its_import_name():
    assert "epsilon" in call("list", "jaxrl_tab.policies:EpsilonGreedy")
    assert "write 'mine:Agent'" in call("list", "mine.Agent", status=1)


def test_solve_prints_and_draws_a_grid(tmp_path):
    printed = call("solve", "cliff", "gamma=0.5", "--out", tmp_path / "cliff.svg")
    assert " ↑  C  C  C  C  C  C  C  C  C  C  G" in printed
    assert f"Value of the start: {-2 + 0.5**12:.6g}." in printed
    assert "<svg" in (tmp_path / "cliff.svg").read_text()


def test_solve_lists_the_states_of_other_worlds():
    printed = call("solve", "Bandit", "means=[1, 3, 3]")
    assert re.search(r"0 +3 +1, 2", printed)


def test_list():
    everything = call("list")
    for text in ("MountainCar", "tilings=8", "EpsilonGreedy", "value_error", "mountain-car-q"):
        assert text in everything
    assert re.search(r"lam +0.9 +a number, at least 0 and at most 1", call("list", "sarsa_lambda"))
    assert call("list", "mountain-car").startswith("# SARSA")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run mountain-cra --out x", "Did you mean 'mountain-car'"),
        ("run absent.toml --out x", "absent.toml: no such file"),
        ("run cliff --out x --seeds 0", "seeds: must be"),
        ("run cliff --out x --shard 2", "shard: must be i/n"),
        ("run cliff --out x --score latest:reward", "unknown word in the score 'latest'"),
        ("plan cliff --seeds 1000000000", "seeds: must be"),
        ("report .", "holds no study"),
        ("replay . alpha", "write NAME=VALUE"),
        ("export . --out a.xlsx", "--out: must end in .csv or .nc"),
        ("solve MountainCar", "MountainCar has no finite model"),
        ("solve Grid map=S.G slip=[0,1]", "sweeps slip; choose one value, as in slip=0.0"),
        ("list Sarsaa", "Did you mean 'Sarsa'"),
    ],
)
def test_an_error_is_one_message(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = call(*arguments.split(), status=1)
    assert printed.startswith("Error: ")
    assert message in printed
    assert printed.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_a_fault_in_a_users_code_says_where(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "faulty_world.py").write_text("def make():\n    return 1 / 0\n")
    printed = call("solve", "faulty_world:make", status=1)
    assert re.fullmatch(r"Error: ZeroDivisionError: .*faulty_world.py, line 2; .*\n", printed)


@pytest.mark.parametrize("command", ["run", "plan"])
@pytest.mark.parametrize("name", ["ranking.csv", "figure.png", "data.csv", "last-command.json"])
def test_someone_elses_files_are_left_alone(study, tmp_path, monkeypatch, command, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / name).write_text("mine")
    assert f"would replace its {name}" in call(command, study, "--out", "~", status=1)
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


@pytest.mark.parametrize(
    "swept",
    [
        "map = 'S/G'\nrewards = { '/' = [1, 2] }",
        "map = 'S=G'\nrewards = { '=' = [1, 2] }",
        "map = { sweep = { short = 'SG', long = 'S.G' } }",
        "map = 'S.G'\nking_moves = [true, false]",
    ],
)
def test_the_advice_on_a_swept_world_works(tmp_path, swept):
    (path := tmp_path / "study.toml").write_text(f"[env]\nname = 'Grid'\n{swept}")
    (advice,) = shlex.split(call("solve", path, status=1).partition("as in ")[2])
    env = load_environment(str(path), assignments([advice, "gamma=0.5"]))
    assert env.gamma == 0.5
    assert env.king_moves or env.map == "SG" or list(env.rewards.values()) == [1]


def test_redirected_output_is_utf_8_as_a_study_file_must_be():
    arguments = "-m", "jaxrl_tab.cli", "list", "mountain-car"
    printed = output(python(*arguments, env={"PYTHONIOENCODING": "cp1252"}, encoding="utf-8"))
    assert "λ" in printed
    assert printed == call("list", "mountain-car")
