from jaxrl_tab.agents.differential import DifferentialSarsa
from jaxrl_tab.agents.double_q import DoubleQLearning
from jaxrl_tab.agents.dyna import DynaQ
from jaxrl_tab.agents.emphatic import EmphaticTD
from jaxrl_tab.agents.gradient_td import GTD2, TDC, TDRC
from jaxrl_tab.agents.lstd import LSTD
from jaxrl_tab.agents.optimizer import Optimizable
from jaxrl_tab.agents.policy_gradient import ActorCritic, Reinforce
from jaxrl_tab.agents.traces import LambdaAgent, TraceAgent
from jaxrl_tab.agents.true_online import TrueOnlineSarsa, TrueOnlineTD
from jaxrl_tab.agents.watkins import WatkinsQLambda

__all__ = [
    "GTD2",
    "LSTD",
    "TDC",
    "TDRC",
    "ActorCritic",
    "DifferentialSarsa",
    "DoubleQLearning",
    "DynaQ",
    "EmphaticTD",
    "LambdaAgent",
    "Optimizable",
    "Reinforce",
    "TraceAgent",
    "TrueOnlineSarsa",
    "TrueOnlineTD",
    "WatkinsQLambda",
]
