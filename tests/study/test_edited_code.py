"""Users' code is what it traces to, in a process and in a folder."""

import functools
import importlib
import shutil
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.core import version
from jaxrl_tab.core.authorship import has_users_code
from jaxrl_tab.core.tracing import Traced, in_edition, is_opaque, new_edition
from jaxrl_tab.engines.identity import Programs
from jaxrl_tab.engines.program import Program
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.task import Task
from jaxrl_tab.metrics.names import BUILT_IN
from jaxrl_tab.study.execution import snapshot
from jaxrl_tab.study.replay import ReplayError
from tests.engines.built_ins import CASES
from tests.study.paying import CONFIG, Idle, Paying, pay
from tests.study.support import assert_same_bits, cliff, contents, count_runs
from tests.support import KEY

pytestmark = pytest.mark.quick_compile(fused=True)

MODULE = """
import jaxrl_tab as rl

def {name}():
    return {scale}

class Scaled(rl.agents.QLearning):
    def learn(self, env, state, key, step):
        {note}
        return super().learn(env, state, key, step._replace(reward={name}() * step.reward))
"""


class CallingBack(Paying):
    def reward(self):
        return jax.pure_callback(lambda: np.float32(CONFIG["pay"]), jnp.float32(0))


class Loading(Paying):
    """Its pay is neither a setting nor a constant."""

    loaded: object = rl.fields.declare(rl.fields.Spec(), None, init=False)

    def validate(self):
        object.__setattr__(self, "loaded", CONFIG["pay"])

    def reward(self):
        return self.loaded


class LookingUp(Idle):
    """Only its second setting reads the pay."""

    row: float = 0.0
    is_array: bool = False
    loaded: object = rl.fields.declare(rl.fields.Spec(), None, init=False)

    def validate(self):
        pay = CONFIG["pay"] if self.row else 0.0
        object.__setattr__(self, "loaded", np.full(1, pay) if self.is_array else pay)


class Modelled(Paying):
    """Only its model reads the pay."""

    def reward(self):
        return 0.0

    def model(self):
        model = rl.envs.FiniteMDP(np.ones((1, 1, 1)), np.ones(1)).model()
        return model._replace(reward=pay() * model.reward)


def paid_by_xla(env, agent, state):
    return jnp.linalg.svd((pay() + state).reshape(1, 1), compute_uv=False)[0]


def paying(env=None, agent=None, **options):
    return rl.Study(env or Paying(), agent or Idle(), **{"seeds": 2, "steps": 2} | options)


@pytest.fixture
def edit(monkeypatch):
    return functools.partial(monkeypatch.setitem, CONFIG, "pay")


def refused(study, folder, message="or a value that it reads, has changed"):
    before = contents(folder)
    with pytest.raises(rl.ConfigError, match=message):
        study.run(folder)
    assert contents(folder) == before


BY_NUMPY = rl.Metric("known", lambda *given: given[3], solve=lambda *_: np.asarray(pay()))
READERS = {
    "fused": (paying, "reward", 1),
    "xla": (functools.partial(paying, engine="xla"), "reward", 1),
    "a derived value": (lambda **options: paying(Loading(), **options), "reward", 1),
    "a metric on XLA": (
        functools.partial(paying, Modelled(), metrics=[paid_by_xla]),
        "paid_by_xla",
        1,
    ),
    "a model": (
        functools.partial(paying, Modelled(gamma=0.5), metrics=["value_error"]),
        "value_error",
        2,
    ),
    "a reference": (functools.partial(paying, Modelled(), metrics=[BY_NUMPY]), "known", 1),
}


@pytest.mark.parametrize("reader", READERS)
def test_an_edit_changes_the_next_run_and_is_kept_out_of_a_folder(reader, tmp_path, edit):
    make, curve, factor = READERS[reader]
    assert make().run(tmp_path).data[curve].mean() == pytest.approx(factor)
    edit(5.0)
    assert make().run().data[curve].mean() == pytest.approx(5 * factor)
    refused(make(seeds=4), tmp_path, r"the code of .*env \(\w+\) or agent \(Idle\), or a")
    edit(1.0)
    assert make(seeds=4).run(tmp_path).data[curve].mean() == pytest.approx(factor)


@pytest.mark.parametrize("reader", ["a step", "a metric", "a reference", "a planner"])
def test_an_array_that_is_edited_in_place_is_read_again(reader):
    table = np.ones(1)  # of 64 bits, so JAX makes a copy
    read = jax.jit(lambda: jnp.asarray(table)[0])

    class Reading(Paying):
        def reward(self):
            return read() if reader == "a step" else 0.0

        def model(self):
            return rl.Model.of(probability=1, next_state=[[[0]]], reward=jnp.asarray(table))

    def outcome():
        if reader == "a planner":
            return rl.planning.value_iteration(Reading(gamma=0.0)).values[0]
        metrics = {
            "a metric": {"read": lambda *_: read()},
            "a reference": [rl.Metric("read", lambda *given: given[3], solve=lambda *_: read())],
        }
        data = paying(Reading(), metrics=metrics.get(reader)).run().data
        return data.get("read", data.reward).mean()

    assert read() == outcome() == 1
    table[0] = 5
    assert outcome() == 5


@pytest.mark.parametrize("is_array", [False, True])
def test_what_an_agent_derives_is_checked_at_every_setting(is_array, tmp_path, edit):
    agent = LookingUp(row=rl.sweep([0.0, 1.0]), is_array=is_array)
    paying(agent=agent).run(tmp_path)
    assert paying(agent=agent, seeds=4).plan(tmp_path).to_run == 4
    edit(5.0)
    refused(paying(agent=agent, seeds=4), tmp_path)


@pytest.mark.parametrize("engine", ["auto", "xla"])
def test_a_bare_run_follows_an_edit(engine, edit):
    for value in (1.0, 5.0):
        edit(value)
        assert rl.run(Paying(), Idle(), KEY, steps=1, engine=engine).metrics["reward"] == value


def test_a_gradient_follows_an_edit_that_changes_no_value(edit):
    def scaled(env, agent, state):
        return env.gamma if CONFIG["pay"] == 1 else jax.lax.stop_gradient(env.gamma)

    def outcome(gamma):
        run = rl.run(Modelled(gamma=gamma), Idle(), KEY, steps=1, metrics=[scaled])
        return run.metrics["scaled"][0]

    assert jax.grad(outcome)(0.5) == 1
    edit(5.0)
    assert jax.grad(outcome)(0.5) == 0


def test_a_replay_after_an_edit_is_an_error(tmp_path, edit):
    result = paying().run(tmp_path)
    edit(5.0)
    for source in (result, rl.load(tmp_path)):
        with pytest.raises(ReplayError, match=r"reward differs .* Your code"):
            source.replay(seed=0)


@pytest.mark.parametrize(
    "changes",
    [{"env": Paying(rl.sweep([3]))}, {"env": Paying(rl.sweep([1, 2])), "agent": {"new": Idle()}}],
    ids=["another static value", "another agent"],
)
def test_an_edit_is_noticed_by_a_study_that_shares_no_program_with_the_folder(
    tmp_path, edit, changes
):
    paying(Paying(rl.sweep([1, 2]))).run(tmp_path)
    edit(5.0)
    refused(paying(**changes), tmp_path)
    edit(1.0)
    assert paying(**changes).plan(tmp_path).to_run


def test_functions_that_read_alike_keep_their_own_runs(tmp_path):
    class Given(Paying):
        function: object = rl.fields.static(None)

        def reward(self):
            return self.function()

    def study(*values):
        return paying(Given(function=rl.sweep({str(x): lambda x=x: x for x in values})))

    study(1.0).run(tmp_path)
    study(1.0, 2.0).run(tmp_path)
    assert rl.load(tmp_path).data.reward.mean(["seed", "step"]).values.tolist() == [1, 2]
    refused(study(3.0), tmp_path)


def test_blocks_of_other_code_do_not_count(tmp_path, edit):
    paying().run(tmp_path / "old")
    edit(5.0)
    paying(seeds=[7]).run(tmp_path / "new")
    shutil.copytree(tmp_path / "old/blocks", tmp_path / "new/blocks", dirs_exist_ok=True)
    assert paying().run(tmp_path / "new").data.reward.mean() == 5


def test_runs_that_rest_on_a_callback_are_repeated_to_check_it(tmp_path, edit):
    paying(CallingBack()).run(tmp_path)
    assert paying(CallingBack(), seeds=3).run(tmp_path).data.reward.mean() == 1
    edit(5.0)
    refused(paying(CallingBack(), seeds=[9]), tmp_path, "stored runs now give another reward")


def test_a_users_agent_resumes_until_it_computes_something_else(tmp_path, monkeypatch):
    def study(scale, name="scale", note=""):
        (tmp_path / "own_agent.py").write_text(MODULE.format(scale=scale, name=name, note=note))
        sys.modules.pop("own_agent", None)
        return cliff(agent=importlib.import_module("own_agent").Scaled(alpha=0.5))

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    folder = tmp_path / "out"
    data = study(2.0).run(folder).data
    assert rl.load(folder).replay(seed=1, step=slice(1, 5)).sizes["step"] == 5
    assert study(2.0, "renamed", "unused = step.reward + 1  # a comment").plan(folder).to_run == 0
    refused(study(3.0), folder, r"the code of agent \(Scaled\), or a value that it reads, has")
    with pytest.raises(ReplayError):
        rl.load(folder).replay(seed=1)
    (tmp_path / "own_agent.py").unlink()
    del sys.modules["own_agent"]
    assert_same_bits(rl.load(folder).data, data)
    with pytest.raises(rl.ConfigError, match="own_agent:Scaled cannot be imported"):
        rl.load(folder).replay(seed=1)


@pytest.mark.parametrize("make", [cliff, paying])
@pytest.mark.parametrize("release", [(jax, "__version__"), (version, "VERSION")])
def test_another_release_resumes_once_a_sample_has_come_out_the_same(
    make, release, tmp_path, monkeypatch
):
    make(seeds=20).run(tmp_path)
    monkeypatch.setattr(*release, "9.0")
    runs = count_runs(monkeypatch)
    for seeds in (20, 21, 22):
        make(seeds=seeds).run(tmp_path)
    assert runs == [8, 1, 1]


def test_an_edit_beside_an_upgrade_is_found_by_repeating_the_runs(tmp_path, monkeypatch, edit):
    paying().run(tmp_path)
    monkeypatch.setattr(version, "VERSION", "9.0")
    edit(5.0)
    refused(paying(), tmp_path, "now give another reward, as jaxrl_tab was 0")


def test_an_edit_to_a_built_in_is_kept_out_of_a_folder(tmp_path, monkeypatch):
    cliff().run(tmp_path)
    learn = rl.agents.QLearning.learn

    def doubled(self, env, state, key, step):
        return learn(self, env, state, key, step._replace(reward=2 * step.reward))

    monkeypatch.setattr(rl.agents.QLearning, "learn", doubled)
    monkeypatch.setattr(snapshot, "program_for", Programs(Program))  # as in a new process
    refused(cliff(seeds=6), tmp_path, "stored runs now give another")


def test_built_ins_are_not_traced_again(tmp_path, monkeypatch):
    budget, metrics = Budget.of(1, None, 1), tuple(BUILT_IN.values())
    task = Task(*CASES["Q-learning"], budget).unchecked(metrics=metrics)
    own = {case for case, parts in CASES.items() if has_users_code((parts, task))}
    assert own == {"radial", "noisy controller"}  # whose policies are functions
    for seeds in (1, 2):
        cliff(seeds=seeds).run(tmp_path)
        rl.run(*CASES["Q-learning"], KEY, steps=5)
        monkeypatch.setattr(jax, "make_jaxpr", None)


def digest(function):
    with in_edition(new_edition()):
        return Traced(function, jnp.zeros((2, 2))).digest


def test_a_digest_on_xla_follows_the_computation_and_not_its_wording():
    table = np.ones(2, np.float32)

    def plain(x):
        return jax.lax.fori_loop(0, 3, lambda _, y: jnp.linalg.eigh(y * table)[1], x)

    def reworded(x):
        jnp.sin(x)
        return jax.jit(plain)(x)

    before = digest(plain)
    assert digest(reworded) == before
    assert not is_opaque(before)
    table[1] = 2
    assert digest(plain) != before


def test_only_a_callback_whose_result_is_used_hides_code():
    def printing(x):
        jax.debug.callback(print, x)
        return x

    assert not is_opaque(digest(printing))
    assert is_opaque(digest(lambda x: jax.lax.map(lambda y: jax.pure_callback(abs, y, y), x)))
