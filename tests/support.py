"""Models, functions and independent routes that several tests and benchmarks share."""

import numpy as np

AR1 = """
@endogenous y
@exogenous e
@parameters rho sig
@observables y
@model
    y = rho*y{-1} + sig*e;
@parameterization
    rho, 0.5, -0.99, 0.99;
    sig, 1;
"""

FISHER = """
@endogenous p
@exogenous e
@parameters phi
@observables p
@model
    phi*p = p{+1} + e;
@parameterization
    phi, 1.5, 0, 2;
"""

ISHIGAMI_MAIN = [0.313905, 0.442411, 0.0]
ISHIGAMI_TOTAL = [0.557589, 0.442411, 0.243684]
ISHIGAMI_BOX = (np.full(3, -np.pi), np.full(3, np.pi))


def ishigami(X):
    a, b, c = np.asarray(X).T
    return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)


def student_log_kernel(X):
    """A correlated t with 5 degrees of freedom, shaped like a log posterior."""
    d = X.shape[-1]
    precision = np.linalg.inv(0.5 ** np.abs(np.subtract.outer(np.arange(d), np.arange(d))))
    return -(5 + d) / 2 * np.log1p(np.sum(X @ precision * X, axis=-1) / 5)


def normals(*names):
    return dict.fromkeys(names, (0.0, 0.0, 1.0, "normal"))


class Counted:
    """A function that counts its calls."""

    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, x):
        self.calls += 1
        return self.function(x)


def statsmodels_filter(solution, observables, data, shock_cov, error_cov=None, initial_variance=None, presample=0):
    """statsmodels' filter on the observables and lagged variables of a `get("solution")` table.

    `data` are deviations from the steady state. The model's lags must be of one period.
    """
    from statsmodels.tsa.statespace.kalman_filter import KalmanFilter

    lagged = [row.removesuffix("{-1}") for row in solution.index if row.endswith("{-1}")]
    states = list(dict.fromkeys([*observables, *lagged]))
    transition = np.zeros((len(states), len(states)))
    transition[:, [states.index(name) for name in lagged]] = solution[states].iloc[: len(lagged)].T
    impact = solution[states].iloc[len(lagged) :].to_numpy().T
    if impact.shape[1] > len(states):  # statsmodels takes no more shocks than states
        impact, shock_cov = np.eye(len(states)), impact @ shock_cov @ impact.T
    peer = KalmanFilter(len(observables), len(states), impact.shape[1], loglikelihood_burn=presample)
    peer.bind(np.array(data, order="C"))
    peer["selection"], peer["state_cov"] = impact, shock_cov
    peer["design"], peer["transition"] = np.eye(len(observables), len(states)), transition
    if error_cov is not None:
        peer["obs_cov"] = error_cov
    if initial_variance is None:
        peer.initialize_stationary()
    else:
        peer.initialize_known(np.zeros(len(states)), initial_variance * np.eye(len(states)))
    return peer
