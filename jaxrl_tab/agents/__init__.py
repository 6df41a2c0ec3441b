"""Learning algorithms, each written once over features."""

from jaxrl_tab.agents.linear import LinearControl, LinearPrediction
from jaxrl_tab.agents.q_learning import QLearning
from jaxrl_tab.agents.sarsa import Sarsa, SarsaLambda
from jaxrl_tab.agents.td import TD, TDLambda

__all__ = [
    "TD",
    "LinearControl",
    "LinearPrediction",
    "QLearning",
    "Sarsa",
    "SarsaLambda",
    "TDLambda",
]

from jaxrl_tab.agents import _gp_exports
from jaxrl_tab.agents._gp_exports import *  # noqa

__all__ += _gp_exports.__all__

from jaxrl_tab.agents import _kit_exports  # noqa
from jaxrl_tab.agents._kit_exports import *  # noqa

__all__ += _kit_exports.__all__
