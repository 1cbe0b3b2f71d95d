"""A user's screen for delayed acceptance, corrected by the true evaluations of burn-in."""

import math

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.evaluation import Target, attempt
from rise_py.engine.samplers.streams import State

# With more terms than this, the correction's quadratic has no products.
_MOST_TERMS = 1000
_MOST_ROWS = 6000


class Screen:
    """x -> slope * user(x) + a quadratic in x + multiples of the log distance to each bound.

    The logs give the skew of a parameter that lies near its bound. NaN stands for a failure.
    """

    def __init__(self, user: Target, lb: Array, ub: Array) -> None:
        self.user = user
        bounds = np.concatenate([lb, ub])
        sides = np.flatnonzero(np.isfinite(bounds) & np.tile(lb < ub, 2))
        self._bounds, self._bounded = bounds[sides], sides % len(lb)
        self._slope, self._centre, self._linear, self._powers = (
            1.0,
            np.zeros(len(lb)),
            np.zeros(len(lb)),
            0 * self._bounds,
        )
        self._form: Array | None = None
        self._points: list[Array] = []
        self._values: list[tuple[float, float]] = []

    def _logs(self, X: Array) -> Array:
        return np.log(np.abs(X[..., self._bounded] - self._bounds) + 1e-300)

    def raw(self, x: Array) -> float:
        value = attempt(self.user, x)
        return value if value > -math.inf else math.nan

    def __call__(self, x: Array) -> float:
        value = self._slope * self.raw(x) if self._slope else 0.0
        if self._form is None:
            return value
        gap = x - self._centre
        value += float((self._linear + self._form @ gap) @ gap)
        return value + float(self._logs(x) @ self._powers) if len(self._powers) else value

    def state(self) -> State:
        quadratic = {"centre": self._centre, "linear": self._linear, "form": self._form}
        return {"slope": self._slope, **quadratic, "powers": self._powers}

    def restore(self, state: State) -> None:
        self._slope, self._powers = state["slope"], state["powers"]
        self._centre, self._linear, self._form = state["centre"], state["linear"], state["form"]

    def record(self, x: Array, truth: float) -> None:
        if truth > -math.inf:
            self._points.append(x)
            self._values.append((truth, self.raw(x)))

    def learn(self, lowest: float) -> bool:
        """Fit the correction to the recorded points whose true value is above `lowest`.

        Returns whether the result predicts them well enough to be of use.
        """
        if not self._points:
            return False
        X, (truth, guess) = np.array(self._points), np.transpose(self._values)
        self._points, self._values = [], []
        rows = np.flatnonzero(truth > lowest)
        rows = rows[len(rows) // 4 :][-_MOST_ROWS:]
        usable = rows[~np.isnan(guess[rows])]
        rows, guess = (usable, guess) if 2 * len(usable) > len(rows) else (rows, np.zeros_like(guess))
        if len(rows) < 10:
            return False
        X, truth, guess = X[rows], truth[rows] - truth[rows].mean(), guess[rows] - guess[rows].mean()
        d, centre, sizes = X.shape[1], X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
        Z = (X - centre) / sizes
        i, j = np.triu_indices(d) if d * d < 2 * min(_MOST_TERMS, len(rows) / 2) else np.diag_indices(d)
        logs = self._logs(X) - self._logs(centre)
        features = np.column_stack([np.ones(len(Z)), guess / (guess.std() or 1.0), Z, Z[:, i] * Z[:, j], logs])

        # Neighbours in a chain are alike, so the fit is judged on whole stretches of it.
        errors = np.empty(len(truth))
        for part in np.array_split(np.arange(len(truth)), 5):
            weights = _ridge(np.delete(features, part, axis=0), np.delete(truth, part))
            errors[part] = truth[part] - features[part] @ weights
        corrected, uncorrected = errors.std(), (truth - guess).std()
        if uncorrected <= 1.1 * corrected + 1e-6:
            self._slope, self._form = 1.0, None
        else:
            weights = _ridge(features, truth)
            self._slope, self._centre = weights[1] / guess.std() if guess.std() else 0.0, centre
            self._linear, self._form = weights[2 : 2 + d] / sizes, np.zeros((d, d))
            self._form[i, j], self._powers = weights[2 + d :][: len(i)] / sizes[i] / sizes[j], weights[2 + d + len(i) :]
        return bool(min(corrected, uncorrected) <= 0.6 * truth.std() + 1e-6)


def _ridge(features: Array, y: Array) -> Array:
    return np.linalg.solve(features.T @ features + 1e-4 * np.eye(features.shape[1]), features.T @ y).astype(float)
