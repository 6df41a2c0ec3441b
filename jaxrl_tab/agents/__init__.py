"""Learning algorithms, each written once over features."""

from jaxrl_tab.agents.adp import ActiveADP, PassiveADP
from jaxrl_tab.agents.bandits import ActionValueBandit, GradientBandit, ThompsonSampling
from jaxrl_tab.agents.expected_sarsa import ExpectedSarsa
from jaxrl_tab.agents.gaussian_process import GPTD, GPSarsa
from jaxrl_tab.agents.lambda_return import LambdaReturn, LambdaReturnSarsa
from jaxrl_tab.agents.linear import LinearControl, LinearPrediction
from jaxrl_tab.agents.lookahead import LookaheadGPTD
from jaxrl_tab.agents.monte_carlo import MonteCarlo, MonteCarloControl
from jaxrl_tab.agents.n_step import NStepSarsa, NStepTD
from jaxrl_tab.agents.q_learning import QLearning
from jaxrl_tab.agents.sarsa import Sarsa, SarsaLambda
from jaxrl_tab.agents.td import TD, TDLambda

__all__ = [
    "GPTD",
    "TD",
    "ActionValueBandit",
    "ActiveADP",
    "ExpectedSarsa",
    "GPSarsa",
    "GradientBandit",
    "LambdaReturn",
    "LambdaReturnSarsa",
    "LinearControl",
    "LinearPrediction",
    "LookaheadGPTD",
    "MonteCarlo",
    "MonteCarloControl",
    "NStepSarsa",
    "NStepTD",
    "PassiveADP",
    "QLearning",
    "Sarsa",
    "SarsaLambda",
    "TDLambda",
    "ThompsonSampling",
]


from jaxrl_tab.agents import _kit_exports
from jaxrl_tab.agents._kit_exports import *  # noqa

__all__ += _kit_exports.__all__
