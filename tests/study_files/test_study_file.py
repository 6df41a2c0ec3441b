import sys

import pytest

import jaxrl_tab as rl
from jaxrl_tab.study_files import load_study, names
from jaxrl_tab.study_files.ready_made import description, ready_made

pytestmark = pytest.mark.quick_compile

PLAIN = """
seeds = 3
steps = 10000

[env]
name = "Grid"
map = '''
S.#
..G'''

[agent]
name = "QLearning"
alpha = 1.0
"""
OWN = """
import jaxrl_tab as rl

class Agent(rl.agents.QLearning):
    boost: float = 1.0

class Tiles(rl.features.TileCoding):
    pass

def world(force=0.001):
    return rl.envs.MountainCar(force=force)

def size(env, agent, state):
    return agent.weights(state).sum()

def push(observation):
    return 2
"""
SWITCHES = """
import jaxrl_tab as rl

class World(rl.envs.CliffWalking):
    windy: bool = False
    calm: object = rl.fields.static(True)

def world(windy=False):
    return World(windy=windy)
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(text):
        (tmp_path / "study.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_study(tmp_path / "study.toml")

    monkeypatch.setattr(sys, "path", list(sys.path))
    return load


def swept(study):
    axes = (axis for grid in study.design.grids.values() for axis in grid.axes)
    return {field.name: field.labels for axis in axes for field in axis.fields}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(
            name, marks=[pytest.mark.gymnax] if "from_gymnax" in path.read_text("utf-8") else []
        )
        for name, path in ready_made().items()
    ],
)
def test_ready_made_studies_load_and_describe_themselves(name):
    assert len(load_study(name, seeds=2).seeds) == 2
    assert description(ready_made()[name])


def test_the_demo_is_large_enough():
    study = load_study("Mountain_Car")
    assert study.runs >= 2000
    assert (study.budget.unit, study.budget.total) == ("step", 10_000)
    assert list(swept(study)) == ["alpha", "lam"]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("10000", "1e4").replace("1.0", "1").replace("= 3", "= 3.0"),
        PLAIN.replace("QLearning", "q_learning").replace("Grid", "grid"),
        PLAIN.replace("QLearning", "Q-learning").replace("\n", "\r"),
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("S.#\n..G", "\n    S.#  \n\t..G\n\n  "),
        PLAIN.replace("S.#\n..G", "S . #\n. . G"),
        PLAIN.replace("S.#\n..G", "S  .  #\n.\t.\tG"),
        PLAIN.replace("'''\nS.#\n..G'''", '["S.#", "..G"]'),
    ],
)
def test_a_file_as_people_type_it(load, text):
    study = load(text)
    assert (study.runs, study.budget.total, study.env.map) == (3, 10_000, "S.#\n..G")
    assert repr(study.agents) == repr({"QLearning": rl.agents.QLearning(alpha=1.0)})


def test_every_way_to_sweep(load):
    study = load("""
        steps = 10
        [env]
        name = "Grid"
        map = { sweep = { short = "SG", long = "S.G" } }
        rewards = { G = [1, 2] }
        max_episode_steps = [10, "none"]
        [agents.a]
        name = "SarsaLambda"
        alpha = { name = "PerFeature", value = { log_sweep = [0.01, 1], count = 3 } }
        policy = ["greedy", { name = "Softmax", temperature = 2 }]
        lam = { sweep = [0, 1], along = "pair" }
        trace = { sweep = ["replacing", "accumulating"], along = "pair" }
        [agents.b]
        name = "Sarsa"
        initial_value = { random_sweep = [5, 6], count = 2, seed = 1 }
    """)
    found = swept(study)
    assert all(5 < value < 6 for value in found.pop("initial_value"))
    assert found == {
        "max_episode_steps": ["10", "None"],
        "map": ["short", "long"],
        "rewards.G": [1, 2],
        "alpha": [0.01, 0.1, 1],
        "policy": ["Greedy", "Softmax(temperature=2.0)"],
        "lam": [0, 1],
        "trace": ["replacing", "accumulating"],
    }
    assert study.runs == 30 * 8 * (12 + 2)


def test_functions_that_make_environments(load):
    head = 'steps = 9\nagent = "QLearning"\n[env]\nname = "from_gymnasium"\nid = "FrozenLake-v1"\n'
    study = load(head + "gamma = [0.9, 1]\nmap_name = '8x8'")
    assert swept(study) == {"gamma": [0.9, 1.0]}
    assert len(study.env.probability) == 64
    study = load(head + "is_slippery = { sweep = [true, false] }")
    assert swept(study) == {"env": ["is_slippery=True", "is_slippery=False"]}


def test_ones_own_code_beside_the_file(load, tmp_path):
    (tmp_path / "own_parts.py").write_text(OWN)
    study = load("""
        steps = 10
        metrics = ["own_parts:size"]
        env = { name = "own_parts:world", force = 0.002 }
        [agent]
        name = "own_parts:Agent"
        boost = [1, 2]
        features = { name = "own_parts:Tiles", tilings = 2 }
        policy = "own_parts:push"
    """)
    own, agent = sys.modules.pop("own_parts"), study.agents["Agent"]
    assert (study.env.force, swept(study)) == (0.002, {"boost": [1.0, 2.0]})
    assert (type(agent.features), agent.policy.function) == (own.Tiles, own.push)
    assert [metric.name for metric in study.design.groups["Agent"][0].task.metrics] == ["size"]


@pytest.mark.parametrize("kind", [rl.Environment, rl.Agent, rl.features.Features])
def test_no_two_names_differ_only_in_spelling(kind):
    offered = names.offered(kind)
    assert all(names.look_up("", f" {name.upper()}", offered) is offered[name] for name in offered)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "seed", "unknown key 'seed'. Did you mean 'seeds'"),
        ("alpha", "alhpa", "agent: unknown QLearning field 'alhpa'. Did you mean 'alpha'"),
        ("QLearning", "QLerning", "unknown agent 'QLerning'. Did you mean 'QLearning'"),
        ("1.0", "-1", "QLearning.alpha: must be a number, at least 0; got -1"),
        ("1.0", '"0.1"', "QLearning.alpha: must be a number, at least 0; got '0.1'"),
        ("1.0", "nan", "QLearning.alpha: must be a number"),
        ("1.0", "[]", "alpha: the sweep is empty"),
        ("1.0", "0,1", r"is not valid TOML: .*line 13"),
        ("1.0", "{ log_sweep = [0.1, 1] }", "alpha: log_sweep: missing .* 'count'"),
        ("1.0", "{ sweep = [1], alng = 'a' }", "Did you mean 'along'"),
        ("1.0", "{ swep = [1] }", "alpha: needs one name .* or a sweep .* it has swep"),
        ("1.0", "1\nbins = 5", "bins belongs at the top of the file"),
        ("1.0", "1\npolicy = 'TileCoding'", "policy: unknown policy 'TileCoding'"),
        ("1.0", "{ random_sweep = [0.1, 1], count = 2, log = 'false' }", "log must be true or"),
        ("1.0", "{ random_sweep = [0.1, 1], count = 2, seed = [1, 2] }", "seed must be a whole"),
        ("1.0", "{ random_sweep = [0.1, 1], count = true }", "count must be a whole number"),
        ("steps = 10000", "episodes = [100, 200]", "episodes: .*cannot be swept; give the largest"),
        ("10000", "{ sweep = [100, 200] }", "steps: .*cannot be swept; give the largest"),
        ("10000", "9\nbins = [1, 2]", "bins: .*cannot be swept"),
        ("10000", "1.5", "steps: must be a whole number"),
        ("10000", "1\nepisodes = 1", "give exactly one of the two"),
        ("10000", "1\nmetrics = ['regert']", "Did you mean 'regret'"),
        ("..G", "..", "map: row 2 has 2 cells, but row 1 has 3"),
        ('"QLearning"', '"absent_module:Mine"', "cannot import 'absent_module:Mine'"),
        ("[agent]", "[agents]", "agents.alpha: |agent 'alpha'"),
        ('name = "Grid"', "", "env: needs one name"),
    ],
)
def test_mistakes_are_named(load, old, new, message):
    with pytest.raises(rl.ConfigError, match=f"study.toml: .*(?:{message})"):
        load(PLAIN.replace(old, new))


def test_other_encodings_are_refused(load):
    with pytest.raises(rl.ConfigError, match="save it as UTF-8"):
        load(PLAIN.encode("utf-16"))


def test_a_list_of_symbols_is_one_setting(load):
    world = PLAIN.replace("S.#\n..G'''", "SXG'''\nexits = {}")
    study = load(world.format('["G", "X"]'))
    assert (study.env.exits, swept(study)) == ("GX", {})
    study = load(world.format('{ sweep = ["X", ["G", "X"]] }\nrewards = { G = 1 }'))
    assert swept(study) == {"exits": ["X", "GX"]}


@pytest.mark.parametrize(
    "env",
    [
        "name = 'from_gymnasium', id = 'FrozenLake-v1', is_slippery = 'false'",
        "name = 'from_gymnasium', id = 'FrozenLake-v1', is_slippery = [true, false]",
        "name = 'switches:world', windy = 'no'",
        "name = 'switches:World', windy = 'false'",
        "name = 'switches:World', calm = ['true', 'false']",
    ],
)
def test_a_switch_is_true_or_false(load, tmp_path, env):
    (tmp_path / "switches.py").write_text(SWITCHES)
    with pytest.raises(rl.ConfigError, match=r"(is_slippery|windy|calm): must be true or false"):
        load(f"steps = 9\nagent = 'QLearning'\nenv = {{ {env} }}")
