"""Small studies that between them use every built-in component, and digests of their outcomes.

After a change that is meant to alter results, raise `NUMERICS` in `jaxrl_tab/core/version.py` and
run `python -m tests.engines.built_ins`.
"""

import hashlib
import json
from pathlib import Path

import jax
import numpy as np

import jaxrl_tab as rl
from jaxrl_tab import agents, covariances, envs, features, policies, schedules
from jaxrl_tab.core.digest import digest_of
from jaxrl_tab.core.version import NUMERICS
from tests.support import random_mdp

DIGESTS = Path(__file__).with_name("digests.json")
PROMISED = Path(__file__).with_name("numerics.json")
"""For each numerics version, a checksum of each case's digests. Entries are only ever added."""
CAR, MAZE = envs.MountainCar(max_episode_steps=40), envs.ContinuousMaze(max_episode_steps=30)
SLIPPERY = envs.Grid("S....\n.#.#.\n....G", slip=0.2, gamma=0.9, max_episode_steps=25)
COMPASS = covariances.StateAction(covariances.Gaussian(10, 0.2), actions="directions")


def _push_along(observation):
    return 2 * (observation[1] > 0)


BASIC_CASES = {
    "action values": (envs.Bandit(), agents.ActionValueBandit(policy=policies.UCB())),
    "gradient bandit": (envs.DriftingBandit(), agents.GradientBandit()),
    "Thompson": (envs.TwoDoors(), agents.ThompsonSampling()),
    "Q-learning": (envs.CliffWalking(), agents.QLearning(alpha=schedules.Harmonic())),
    "Adam": (envs.WindyGridworld(), agents.Sarsa(optimizer="adam", alpha=0.01)),
    "expected": (envs.Gambler(), agents.ExpectedSarsa(policy=policies.Softmax())),
    "double": (envs.MaximizationBias(), agents.DoubleQLearning()),
    "differential": (envs.AccessControl(), agents.DifferentialSarsa()),
    "Dyna": (envs.DynaMaze(), agents.DynaQ(initial_value=0.5)),
    "TD": (envs.RandomMDP(noise=0.5), agents.TD(alpha=schedules.Exponential(start=0.5))),
    "TD(λ)": (envs.RandomWalk(), agents.TDLambda(features=features.StateAggregation(3))),
    "tiles": (CAR, agents.SarsaLambda(features=features.TileCoding(), policy=policies.Greedy())),
    "hashed": (CAR, agents.WatkinsQLambda(features=features.HashedTileCoding())),
    "Fourier": (CAR, agents.TrueOnlineSarsa(features=features.Fourier(order=8))),
    "radial": (CAR, agents.TrueOnlineTD(features=features.Radial(3), policy=_push_along)),
    "polynomial": (CAR, agents.ActorCritic(features=features.Polynomial())),
    "REINFORCE": (envs.World4x3(), agents.Reinforce()),
    "n-step": (envs.WalkingCorridor(), agents.NStepTD()),
    "n-step SARSA": (
        envs.CarRental(capacity=5, most_moved=2),
        agents.NStepSarsa(policy=policies.EpsilonGreedy(schedules.Linear())),
    ),
    "Monte Carlo": (envs.Boyan(), agents.MonteCarlo()),
    "exploring starts": (envs.Blackjack(), agents.MonteCarloControl(exploring_starts=True)),
    "λ-return": (SLIPPERY, agents.LambdaReturn(policy=policies.Table(np.arange(15) % 4))),
    "λ-return SARSA": (envs.CatAndMouse(max_episode_steps=20), agents.LambdaReturnSarsa()),
    "LSTD": (random_mdp(), agents.LSTD(features=features.Matrix(np.eye(6, 4) + 0.25))),
    "GTD2": (envs.Baird(), agents.GTD2(initial_value=1.0)),
    "TDC": (envs.Collision(), agents.TDC(features=features.RandomMatrix(6))),
    "TDRC": (envs.SixRooms(), agents.TDRC(initial_value=1.0)),
    "emphatic": (envs.Maze(), agents.EmphaticTD(alpha=0.001, initial_value=1.0)),
    "passive ADP": (SLIPPERY, agents.PassiveADP()),
    "active ADP": (envs.World4x3(), agents.ActiveADP()),
    "GPTD": (envs.OctopusArm(), agents.GPTD(covariances.Polynomial(scale=1e-4), capacity=8)),
    "GPSARSA": (MAZE, agents.GPSarsa(COMPASS, capacity=64, optimism=1.0)),
    "lookahead": (MAZE, agents.LookaheadGPTD(capacity=20)),
}
"""CI checks each of these on every target, and the further ones on the targets in turn."""
FURTHER_CASES = {
    "Beta Thompson": (envs.BernoulliBandit(3), agents.BetaThompsonSampling()),
    "KL-UCB": (envs.BernoulliBandit(2), agents.KLUCB()),
    "Exp3": (envs.BernoulliBandit(3), agents.Exp3()),
    "LinUCB": (envs.DataBandit(np.eye(3, 2) + 0.25, labels=[0, 1, 1]), agents.LinUCB()),
    "linear Thompson": (envs.LinearBandit(2, 2), agents.LinearThompsonSampling()),
    "IDBD": (envs.Tracking(3, 2), agents.IDBD()),
    "Autostep": (envs.RandomWalk(), agents.Autostep(initial_alpha=1.0)),
    "TIDBD": (envs.RandomWalk(), agents.TIDBD()),
    "Dyna-Q+": (envs.BlockingMaze(at=[60]), agents.DynaQPlus(initial_value=0.5)),
    "sweeping": (envs.ShortcutMaze(at=[60]), agents.PrioritizedSweeping(initial_value=0.5)),
    "LSPI": (envs.ChainWalk(5), agents.LSPI(period=50, capacity=64)),
    "fitted Q": (
        envs.ChainWalk(5),
        agents.FittedQIteration(features.Polynomial(2), period=50, capacity=64, iterations=5),
    ),
    "proximal": (envs.Boyan(), agents.ProximalGTD2()),
    "HTD": (envs.Baird(), agents.HTD(initial_value=1.0, lam=0.5)),
    "ABTD": (envs.RandomWalk(), agents.VariableLambdaTD(method="abtd")),
    "tree backup": (envs.SixRooms(), agents.TreeBackup()),
    "Retrace": (envs.World4x3(), agents.Retrace(behavior=policies.Uniform())),
    "QRC": (envs.CliffWalking(), agents.QRC()),
    "PSRL": (envs.RiverSwim(), agents.PSRL()),
    "UCBVI": (envs.RiverSwim(form="strehl"), agents.UCBVI()),
    "Hoeffding": (envs.RiverSwim(), agents.HoeffdingQLearning()),
    "RLSVI": (envs.DeepSea(size=4), agents.RLSVI()),
    "switching": (envs.Switching([SLIPPERY, SLIPPERY.replace(slip=0.6)], [70]), agents.Sarsa()),
    "Gaussian actor-critic": (
        envs.LQR(),
        agents.GaussianActorCritic(lam=0.5),
    ),
    "Gaussian REINFORCE": (envs.LQR(), agents.GaussianReinforce()),
    "noisy controller": (
        envs.LQR(dynamics=0.5),
        agents.TD(0.01, features.Monomials(2), policies.GaussianNoise(jax.numpy.negative, 0.1)),
    ),
    "differential Q": (envs.TwoLoops(), agents.DifferentialQLearning()),
    "centered Q": (
        envs.PuddleWorld(max_episode_steps=20, gamma=0.9),
        agents.CenteredQLearning(features=features.TileCoding(2, 3, wrap=(True, False))),
    ),
    "centered TD": (
        envs.FourRooms(goal=(2, 2)),
        agents.CenteredTD(centering="simple"),
    ),
    "corridor": (envs.ShortCorridor(), agents.QLearning()),
}
CASES = BASIC_CASES | FURTHER_CASES


def study(case, **options):
    defaults = {"seeds": 9, "steps": 150, "bins": 3, "metrics": [], "keep": ["weights"]}
    return rl.Study(*CASES[case], **defaults | options)


def digest(case, bits, **options):
    with jax.enable_x64(bits == 64):
        data = study(case).run(**options).data
    assert np.unique(data.weights).size > 2
    contents = b"".join(data[name].values.tobytes() for name in sorted(data))
    return hashlib.sha256(contents).hexdigest()[:16]


def recorded(case, bits):
    return read(DIGESTS)[case][str(bits)]


def checksums(digests):
    return {case: digest_of(both["32"] + both["64"]) for case, both in digests.items()}


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def write(path, table):
    path.write_text(json.dumps(table, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    digests = {case: {str(bits): digest(case, bits) for bits in (32, 64)} for case in CASES}
    promised = read(PROMISED)
    promised[str(NUMERICS)] = checksums(digests) | promised.get(str(NUMERICS), {})
    write(DIGESTS, digests)
    write(PROMISED, promised)
