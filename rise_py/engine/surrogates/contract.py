"""What every surrogate offers, written once. A family supplies its training, its prediction and its variances."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from rise_py.common.options import accepts_pairs, check_nargout, first_outputs
from rise_py.common.points import as_points
from rise_py.common.reports import warn
from rise_py.common.types import Array
from rise_py.engine.evaluation import PENALTIES, Design, DesignError
from rise_py.engine.surrogates.diagnostics import Diagnostics, is_constant, r_squared, rank_correlation
from rise_py.engine.surrogates.indices import SobolIndices
from rise_py.engine.surrogates.inputs import Inputs
from rise_py.priors import JointPrior

POOR_Q2 = 0.7


class Surrogate(ABC):
    """An emulator of a function over `priors`. It is a value: `fit` returns a new one."""

    def __init__(self, priors: JointPrior) -> None:
        self.priors = priors
        self._names = priors.names
        self._inputs = Inputs(priors)
        self._fit: tuple[Design, Diagnostics] | None = None

    @abstractmethod
    def design_size(self, oversampling: float) -> int:
        """The number of points that this surrogate asks for."""

    @abstractmethod
    def check_size(self, n: int) -> None:
        """Refuse a design of `n` points that is too small or too large, before anyone pays for it."""

    @abstractmethod
    def _train(self, X: Array, y: Array) -> tuple[Array, Array, int]:
        """Fit in place. Returns predictions of `y` with and without each own row, and the number of terms."""

    @abstractmethod
    def _mean(self, points: Array) -> Any:
        """A float for one point, or a vector for a matrix of them."""

    @abstractmethod
    def _sd(self, points: Array) -> Any: ...

    @abstractmethod
    def _variances(self) -> tuple[Array, Array, float]:
        """The main and total variance of each of the prior's groups, and the whole variance."""

    @abstractmethod
    def _describe(self) -> str: ...

    def _fitted(self) -> tuple[Design, Diagnostics]:
        if self._fit is None:
            raise ValueError("this surrogate is not fitted; fit returns a new one, so write s = fit(s, X, y)")
        return self._fit

    @property
    def design(self) -> Design:
        return self._fitted()[0]

    @property
    def diagnostics(self) -> Diagnostics:
        return self._fitted()[1]

    @property
    def names(self) -> list[str]:
        return list(self._names)

    def __iter__(self) -> Iterator[Any]:
        """So that `s, design = emulate(m)` works."""
        return iter((self, self.design))

    @accepts_pairs
    def fit(self, X: Any, y: Any = None, *, penalty: Any = PENALTIES) -> Self:
        """A copy fitted to the values `y` at the rows of `X`, or to a `Design`.

        Values that are NaN, infinite or a `penalty` count as failed evaluations and are left out.
        """
        if isinstance(X, Design):
            design = X.under(self.priors)
        elif y is None:
            raise TypeError("fit needs the values y, unless X is an evaluated Design")
        else:
            design = Design.from_values(X, y, self.priors, np.atleast_1d(penalty).tolist())
        valid = design.valid
        fitted = copy.copy(self)
        try:
            self._inputs.check(design.X)
            self.check_size(len(design) - len(design.failures))
            inside, held_out, terms = fitted._train(design.X[valid], design.y[valid])
        except ValueError as error:
            failed = f" ({design.failures})" if design.failures else ""
            raise DesignError(f"{error}{failed}. The evaluations are kept in this error's .design", design) from None
        fitted._fit = design, Diagnostics(design.y[valid], inside, held_out, terms, len(design.failures))
        if design.failures:
            warn(f"{design.failures}. They are left out of the fit; see design.failures")
        return fitted

    def predict(self, x: Any, *pairs: Any, **options: Any) -> Any:
        """The emulated value at a point, or at each row. `nargout=2` or `return_std=True` adds its sd."""
        if self._fit is None:
            self._fitted()
        points = as_points(x, self._names)
        return self._predict_with_options(points, *pairs, **options) if pairs or options else self._mean(points)

    @accepts_pairs
    def _predict_with_options(self, points: Array, *, nargout: int = 1, return_std: bool = False) -> Any:
        if check_nargout(nargout, 2) == 2 or return_std:
            return self._mean(points), self._sd(points)
        return self._mean(points)

    @accepts_pairs
    def holdout_r2(self, X: Any, y: Any, *, nargout: int = 1, penalty: Any = PENALTIES) -> Any:
        """R2 on new points `X` with true values `y`. `nargout=2` adds Spearman's rank correlation."""
        new = Design.from_values(X, y, self.priors, np.atleast_1d(penalty).tolist())
        if new.failures:
            warn(f"{new.failures}. They are left out of the score")
        truth = new.y[new.valid]
        if len(truth) < 2 or is_constant(truth):
            raise ValueError("R2 needs at least two different true values")
        predicted = self.predict(new.X)[new.valid]
        return first_outputs((r_squared(truth, predicted), rank_correlation(truth, predicted)), nargout)

    def sobol(self) -> SobolIndices:
        """Sobol' indices over the prior, at no cost in true evaluations. A Dirichlet block has one index."""
        design, diagnostics = self._fitted()
        main, total, variance = self._variances()
        notes, cautions = [], []
        if is_constant(diagnostics.y) or not variance > 0:
            main, total, variance = main * np.nan, total * np.nan, math.nan
            cautions.append(f"The indices are undefined: {diagnostics.note or 'the emulator is flat'}.")
        elif diagnostics.note:
            cautions.append(f"The fit is unchecked, as Q2 is undefined: {diagnostics.note}.")
        elif diagnostics.Q2 < POOR_Q2:
            cautions.append(
                f"Poor fit: Q2 is {diagnostics.Q2:.2f}, so the indices may be far off; raise order or add points."
            )
        if design.failures:
            notes.append(
                f"{design.failures.share:.0%} of the evaluations failed. The indices are over the whole prior, "
                "with the emulator extrapolated to where the target fails."
            )
        for caution in cautions:
            warn(caution)
        unexplained = float(np.clip(1 - diagnostics.Q2, 0, 1))
        groups = list(self.priors.groups)
        return SobolIndices(groups, main / variance, total / variance, variance, unexplained, (*cautions, *notes))

    def __repr__(self) -> str:
        return f"{self._describe()}\n{'Not fitted' if self._fit is None else self.diagnostics}"
