"""Surrogates as scikit-learn regressors."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from rise_py.engine.evaluation import Design
from rise_py.engine.surrogates.contract import Surrogate
from rise_py.priors import as_prior


class SurrogateRegressor(RegressorMixin, BaseEstimator):
    """`fit` trains a copy of `surrogate`, and keeps it as `surrogate_`. Columns are taken by position.

    Earlier steps of a pipeline may rescale the inputs or change their number. If the training points do not
    suit the surrogate's prior, their bounding box takes its place.
    """

    def __init__(self, surrogate: Surrogate) -> None:
        self.surrogate = surrogate

    @classmethod
    def wrapping(cls, surrogate: Surrogate) -> Self:
        """A regressor that is already fitted if `surrogate` is."""
        regressor = cls(surrogate.over(surrogate.priors))
        if surrogate.is_fitted:
            regressor.surrogate_, regressor.n_features_in_ = surrogate, len(surrogate.names)
        return regressor

    def fit(self, X: Any, y: Any) -> Self:
        """Train on the rows of `X`, in place."""
        X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64, order="C", copy=True, ensure_min_samples=2)
        blank, prior = self.surrogate, self.surrogate.priors
        if X.shape[1] != len(prior) or np.any((prior.lb > X) | (prior.ub < X)) or blank.inputs.mismatches(X):
            blank = blank.over(as_prior(X.min(axis=0), X.max(axis=0)))
        self.surrogate_ = blank.fit_quietly(Design.from_values(X, y, blank.priors, penalty=None))
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean at each row, and with `return_std` its sd."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=np.float64)
        outputs = self.surrogate_.predict(X, return_std=return_std)
        return tuple(map(np.atleast_1d, outputs)) if return_std else np.atleast_1d(outputs)
