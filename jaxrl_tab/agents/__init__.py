"""Learning algorithms, each written once over features.

An agent holds settings only. What it learns is a separate state, which a run returns as
`agent_state`. To write your own, subclass `LinearControl`, `LinearPrediction` or `rl.Agent`.
"Sutton and Barto (2018)" is *Reinforcement Learning: An Introduction*, 2nd edition.
"""

from jaxrl_tab.agents.adp import ActiveADP, PassiveADP
from jaxrl_tab.agents.bandits import ActionValueBandit, GradientBandit, ThompsonSampling
from jaxrl_tab.agents.batch import LSPI, FittedQIteration
from jaxrl_tab.agents.bounded_bandits import KLUCB, BetaThompsonSampling, Exp3
from jaxrl_tab.agents.centering import CenteredQLearning, CenteredTD
from jaxrl_tab.agents.contextual import LinearThompsonSampling, LinUCB
from jaxrl_tab.agents.differential import DifferentialQLearning, DifferentialSarsa
from jaxrl_tab.agents.double_q import DoubleQLearning
from jaxrl_tab.agents.dyna import DynaQ, DynaQPlus
from jaxrl_tab.agents.emphatic import EmphaticTD
from jaxrl_tab.agents.expected_sarsa import ExpectedSarsa
from jaxrl_tab.agents.gaussian_policy import GaussianActorCritic, GaussianReinforce
from jaxrl_tab.agents.gaussian_process import GPTD, GPSarsa
from jaxrl_tab.agents.gradient_td import GTD2, HTD, TDC, TDRC, ProximalGTD2
from jaxrl_tab.agents.hoeffding_q import HoeffdingQLearning
from jaxrl_tab.agents.lambda_return import LambdaReturn, LambdaReturnSarsa
from jaxrl_tab.agents.linear import LinearControl, LinearPrediction, LinearState
from jaxrl_tab.agents.lookahead import LookaheadGPTD
from jaxrl_tab.agents.lstd import LSTD
from jaxrl_tab.agents.monte_carlo import MonteCarlo, MonteCarloControl
from jaxrl_tab.agents.n_step import NStepSarsa, NStepTD
from jaxrl_tab.agents.off_policy import OffPolicyControl
from jaxrl_tab.agents.policy_gradient import ActorCritic, Reinforce
from jaxrl_tab.agents.prioritized_sweeping import PrioritizedSweeping
from jaxrl_tab.agents.psrl import PSRL
from jaxrl_tab.agents.q_learning import QLearning
from jaxrl_tab.agents.qrc import QRC
from jaxrl_tab.agents.rlsvi import RLSVI
from jaxrl_tab.agents.sarsa import Sarsa, SarsaLambda
from jaxrl_tab.agents.step_sizes import IDBD, TIDBD, Autostep
from jaxrl_tab.agents.td import TD, TDLambda
from jaxrl_tab.agents.traces import trace_decay
from jaxrl_tab.agents.true_online import TrueOnlineSarsa, TrueOnlineTD
from jaxrl_tab.agents.ucbvi import UCBVI
from jaxrl_tab.agents.variable_lambda import Retrace, TreeBackup, VariableLambdaTD
from jaxrl_tab.agents.watkins import WatkinsQLambda

__all__ = [
    "GPTD",
    "GTD2",
    "HTD",
    "IDBD",
    "KLUCB",
    "LSPI",
    "LSTD",
    "PSRL",
    "QRC",
    "RLSVI",
    "TD",
    "TDC",
    "TDRC",
    "TIDBD",
    "UCBVI",
    "ActionValueBandit",
    "ActiveADP",
    "ActorCritic",
    "Autostep",
    "BetaThompsonSampling",
    "CenteredQLearning",
    "CenteredTD",
    "DifferentialQLearning",
    "DifferentialSarsa",
    "DoubleQLearning",
    "DynaQ",
    "DynaQPlus",
    "EmphaticTD",
    "Exp3",
    "ExpectedSarsa",
    "FittedQIteration",
    "GPSarsa",
    "GaussianActorCritic",
    "GaussianReinforce",
    "GradientBandit",
    "HoeffdingQLearning",
    "LambdaReturn",
    "LambdaReturnSarsa",
    "LinUCB",
    "LinearControl",
    "LinearPrediction",
    "LinearState",
    "LinearThompsonSampling",
    "LookaheadGPTD",
    "MonteCarlo",
    "MonteCarloControl",
    "NStepSarsa",
    "NStepTD",
    "OffPolicyControl",
    "PassiveADP",
    "PrioritizedSweeping",
    "ProximalGTD2",
    "QLearning",
    "Reinforce",
    "Retrace",
    "Sarsa",
    "SarsaLambda",
    "TDLambda",
    "ThompsonSampling",
    "TreeBackup",
    "TrueOnlineSarsa",
    "TrueOnlineTD",
    "VariableLambdaTD",
    "WatkinsQLambda",
    "trace_decay",
]
