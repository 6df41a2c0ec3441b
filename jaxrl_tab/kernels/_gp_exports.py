from jaxrl_tab.kernels.gp import (
    GPPosterior,
    batch_gptd,
    covariance_matrix,
    gp_predict,
    gp_regression,
    gp_samples,
)
from jaxrl_tab.kernels.gptd import GPTDState, gptd_predict, gptd_prior, gptd_update

__all__ = [
    "GPPosterior",
    "GPTDState",
    "batch_gptd",
    "covariance_matrix",
    "gp_predict",
    "gp_regression",
    "gp_samples",
    "gptd_predict",
    "gptd_prior",
    "gptd_update",
]
