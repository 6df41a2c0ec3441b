from jaxrl_tab.agents.gaussian_process import GPTD, GPSarsa
from jaxrl_tab.agents.lookahead import LookaheadGPTD

__all__ = ["GPTD", "GPSarsa", "LookaheadGPTD"]
