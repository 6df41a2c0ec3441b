"""Learning algorithms, each written once over features."""

from jaxrl_tab.agents.adp import ActiveADP, PassiveADP
from jaxrl_tab.agents.bandits import ActionValueBandit, GradientBandit, ThompsonSampling
from jaxrl_tab.agents.differential import DifferentialSarsa
from jaxrl_tab.agents.double_q import DoubleQLearning
from jaxrl_tab.agents.dyna import DynaQ
from jaxrl_tab.agents.emphatic import EmphaticTD
from jaxrl_tab.agents.expected_sarsa import ExpectedSarsa
from jaxrl_tab.agents.gaussian_process import GPTD, GPSarsa
from jaxrl_tab.agents.gradient_td import GTD2, TDC, TDRC
from jaxrl_tab.agents.lambda_return import LambdaReturn, LambdaReturnSarsa
from jaxrl_tab.agents.linear import LinearControl, LinearPrediction
from jaxrl_tab.agents.lookahead import LookaheadGPTD
from jaxrl_tab.agents.lstd import LSTD
from jaxrl_tab.agents.monte_carlo import MonteCarlo, MonteCarloControl
from jaxrl_tab.agents.n_step import NStepSarsa, NStepTD
from jaxrl_tab.agents.optimizer import Optimizable
from jaxrl_tab.agents.policy_gradient import ActorCritic, Reinforce
from jaxrl_tab.agents.q_learning import QLearning
from jaxrl_tab.agents.sarsa import Sarsa, SarsaLambda
from jaxrl_tab.agents.td import TD, TDLambda
from jaxrl_tab.agents.traces import LambdaAgent, TraceAgent
from jaxrl_tab.agents.true_online import TrueOnlineSarsa, TrueOnlineTD
from jaxrl_tab.agents.watkins import WatkinsQLambda

__all__ = [
    "GPTD",
    "GTD2",
    "LSTD",
    "TD",
    "TDC",
    "TDRC",
    "ActionValueBandit",
    "ActiveADP",
    "ActorCritic",
    "DifferentialSarsa",
    "DoubleQLearning",
    "DynaQ",
    "EmphaticTD",
    "ExpectedSarsa",
    "GPSarsa",
    "GradientBandit",
    "LambdaAgent",
    "LambdaReturn",
    "LambdaReturnSarsa",
    "LinearControl",
    "LinearPrediction",
    "LookaheadGPTD",
    "MonteCarlo",
    "MonteCarloControl",
    "NStepSarsa",
    "NStepTD",
    "Optimizable",
    "PassiveADP",
    "QLearning",
    "Reinforce",
    "Sarsa",
    "SarsaLambda",
    "TDLambda",
    "ThompsonSampling",
    "TraceAgent",
    "TrueOnlineSarsa",
    "TrueOnlineTD",
    "WatkinsQLambda",
]
