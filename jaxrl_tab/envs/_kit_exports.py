from jaxrl_tab.envs.access_control import AccessControl
from jaxrl_tab.envs.counterexamples import Baird, Boyan, Collision, MaximizationBias
from jaxrl_tab.envs.gymnasium_export import to_gymnasium
from jaxrl_tab.envs.gymnax_tasks import from_gymnax
from jaxrl_tab.envs.random_mdp import RandomMDP

__all__ = [
    "AccessControl",
    "Baird",
    "Boyan",
    "Collision",
    "MaximizationBias",
    "RandomMDP",
    "from_gymnax",
    "to_gymnasium",
]
