"""Expected improvement, in logs so that it keeps a slope far from the best value (Ament et al. 2023)."""

import math
from typing import Any

import numpy as np
from scipy import special

from rise_py.common.types import Array


def log_expected_improvement(mean: Any, sd: Any, best: float) -> Array:
    """log E[max(Y - best, 0)] for Y ~ N(mean, sd^2)."""
    gain, sd = np.broadcast_arrays(np.subtract(mean, best, dtype=float), sd)
    with np.errstate(all="ignore"):
        z = gain / sd
        log_density = -0.5 * z**2 - 0.5 * math.log(2 * math.pi)
        near = np.log(np.exp(log_density) + z * special.ndtr(z))
        far = log_density + np.log1p(z * math.sqrt(math.pi / 2) * special.erfcx(-z / math.sqrt(2)))
        standard = np.where(z > -1, near, np.where(z > -1e4, far, log_density - 2 * np.log(-z)))
        return np.where(sd > 0, standard + np.log(sd), np.log(np.maximum(gain, 0)))


def expected_improvement(mean: Any, sd: Any, best: float) -> Array:
    """E[max(Y - best, 0)] for Y ~ N(mean, sd^2)."""
    return np.exp(log_expected_improvement(mean, sd, best))
