"""A design that grows by further draws of its prior."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rise_py.common.types import Array, Seed
from rise_py.engine.evaluation import Design, DesignError, Evaluator, Objective, verified_once
from rise_py.engine.evaluation.ledger import gradients_file
from rise_py.engine.surrogates.ascent import ascend
from rise_py.engine.surrogates.designs import doe
from rise_py.priors import EmpiricalPrior, JointPrior


class GrowingDesign:
    """Up to `budget` evaluations of `objective`. `running` holds the options of an `Evaluator`.

    Over a posterior, the points are its distinct draws, taken at random and listed in the chains' order.
    """

    def __init__(
        self,
        objective: Objective,
        prior: JointPrior,
        budget: int,
        scheme: str,
        progress: bool,
        rng: Seed,
        **running: Any,
    ) -> None:
        self._function, self._gradient = objective.function, objective.gradient
        self._prior, self._scheme, self._progress = prior, scheme, progress
        self._rng, self._running, self.budget = np.random.default_rng(rng), verified_once(running), budget
        second_store = {} if running.get("store") is None else {"store": gradients_file(running["store"])}
        self._running_gradients = verified_once(running | second_store | {"penalty": None})
        self._design: Design | None = None
        self._differentiated, self._draws = 0, None
        if isinstance(prior, EmpiricalPrior):
            self._draws = self._rng.permutation(np.unique(prior.draws, axis=0, return_index=True)[1])
            self.budget = min(budget, len(self._draws))

    @classmethod
    def complete(cls, design: Design) -> "GrowingDesign":
        """One that is `design` already, and calls nothing."""
        source = cls.__new__(cls)
        source._design, source._draws, source._gradient, source.budget = design, None, None, len(design)
        return source

    @property
    def room(self) -> int:
        """The number of evaluations left."""
        return self.budget - len(self._design or ()) - len((self._design and self._design.ascent) or ())

    def _points(self, n: int) -> Array:
        if self._draws is None:
            return doe(n=n, priors=self._prior, scheme=self._scheme, rng=self._rng)
        assert isinstance(self._prior, EmpiricalPrior)
        return self._prior.draws[self._draws[len(self._design or ()) :][:n]]

    def grown_to(self, n: int, with_gradients: bool = False) -> Design:
        """The design with `n` points that worked, or as many as the budget allows."""
        while (missing := n - (worked := int(self._design.valid.sum()) if self._design else 0)) > 0 and self.room:
            count = min(math.ceil(missing * len(self._design) / worked) if self._design else missing, self.room)
            with Evaluator(
                self._function, self._prior, curves=True, earlier=self._design, adaptive=False, **self._running
            ) as run:
                more = run(self._points(count), self._progress, has_worked=self._design is not None)
            self._design = more if self._design is None else self._design.extended(more, adaptive=False)
        assert self._design is not None
        if with_gradients and self._gradient is not None and self._design.y.ndim == 1:
            self._design = self._with_gradients(self._design, self._gradient)
        return self._design if self._draws is None else self._design.rows(np.argsort(self._draws[: len(self._design)]))

    def ascend(self) -> None:
        """Spend up to a tenth of what is left on the design's `ascent`."""
        assert self._design is not None and self._gradient is not None
        with (
            Evaluator(self._function, self._prior, earlier=self._design, **self._running) as of_values,
            Evaluator(self._gradient, self._prior, curves=True, **self._running_gradients) as of_gradients,
        ):
            self._design = replace(self._design, ascent=ascend(of_values, of_gradients, self._design, self.room // 10))

    def _with_gradients(self, design: Design, gradient: Any) -> Design:
        """A store keeps them in a second file."""
        rows = self._differentiated + np.flatnonzero(design.valid[self._differentiated :])
        with Evaluator(gradient, self._prior, curves=True, **self._running_gradients) as run:
            found = run(design.X[rows], self._progress) if len(rows) else None
        gradients = design.X * np.nan if design.gradients is None else design.gradients.copy()
        if found is not None:
            if not found.valid.any():
                raise DesignError(
                    f"the gradient never worked: {found.failures}. The values are in this error's .design", design
                )
            gradients[rows] = found.y.reshape(len(rows), -1)
        self._differentiated = len(design)
        return replace(design, gradients=gradients)
