from jaxrl_tab.planning.linear_prediction import FixedPoint, td_fixed_point

__all__ = ["FixedPoint", "td_fixed_point"]
