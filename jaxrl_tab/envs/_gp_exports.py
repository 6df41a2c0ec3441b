from jaxrl_tab.envs.continuous_maze import ContinuousMaze
from jaxrl_tab.envs.octopus import OctopusArm

__all__ = ["ContinuousMaze", "OctopusArm"]
