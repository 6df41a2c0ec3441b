"""The workloads as a user of this package writes them, with its default curves."""

import jaxrl_tab as rl
from scripts.benchmarks.workloads import Job, Workload


def parts(name: str, work: Workload):
    task = {"gamma": work.gamma, "max_episode_steps": work.limit}
    policy = rl.policies.EpsilonGreedy(work.epsilon)
    if name == "bandit":
        return rl.envs.Bandit(), rl.agents.ActionValueBandit(policy=policy)
    if name == "cliff-q":
        return rl.envs.CliffWalking(**task), rl.agents.QLearning(alpha=work.alpha, policy=policy)
    agent = rl.agents.SarsaLambda(alpha=work.alpha, policy=policy, lam=work.lam, trace="replacing")
    if name == "taxi-trace":
        return rl.envs.from_gymnasium("Taxi-v4", **task), agent
    tiles = rl.features.TileCoding(work.tilings, work.tilings)
    return rl.envs.MountainCar(**task), agent.replace(
        features=tiles, alpha=work.alpha / work.tilings
    )


def make_job(name: str, work: Workload) -> Job:
    env, agent = parts(name, work)

    def job():
        data = rl.Study(env, agent, seeds=work.runs, steps=work.steps).run(progress=False).data
        return data.reward.values.mean(1) * work.steps, data.episodes.values.sum(1)

    return job
