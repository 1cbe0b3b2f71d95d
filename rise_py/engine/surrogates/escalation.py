"""The default fit: the cheapest family first, then others on the same points, then a network on more."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rise_py.engine.evaluation import DesignError, Objective
from rise_py.engine.surrogates.chaos import pce
from rise_py.engine.surrogates.contract import Surrogate
from rise_py.engine.surrogates.growing_design import GrowingDesign
from rise_py.engine.surrogates.network import network
from rise_py.engine.surrogates.selection import best_of, candidates
from rise_py.priors import EmpiricalPrior, JointPrior

_GOOD_Q2 = 0.96  # of the values and of the ranks; that is a Spearman correlation of 0.98
_GOOD_LOG_ERROR = 0.3  # for a log density over its own mass
_FIRST_FOR_NETWORK = 4000  # points
_GROWTH = 2, 4
_FEWEST_FOR_NETWORK = 200  # without gradients; on fewer points a GP does better
# Numbers in a design up to which a GP is tried: where a network on more points would be quicker, and at all.
_QUICK_GP, _LARGEST_GP = 3000, 100_000


class Escalation(NamedTuple):
    """`fitted` fits families to `source` at some size, and leaves out those that it is too small for."""

    objective: Objective
    prior: JointPrior
    source: GrowingDesign
    fitted: Callable[[Sequence[Surrogate], int], list[Surrogate]]
    may_add_points: bool

    @property
    def _needs_log_error(self) -> bool:
        return self.objective.is_log_density and isinstance(self.prior, EmpiricalPrior)

    def _shortfall(self, fit: Surrogate) -> float:
        """The held-out squared error, as a multiple of a good fit's."""
        checked = fit.diagnostics
        if checked.is_constant:
            return 0.0
        if self._needs_log_error:
            return (checked.rmse / _GOOD_LOG_ERROR) ** 2
        scores = [checked.Q2, *([replace(checked, scale="rank").Q2] if checked.y.ndim == 1 else [])]
        return float(np.nan_to_num((1 - np.min(scores)) / (1 - _GOOD_Q2), nan=np.inf))

    def _flexible(self) -> list[Surrogate]:
        """A GP and a sparse expansion."""
        return candidates("auto", self.prior, {})[:2]

    def _network(self) -> list[Surrogate]:
        return [network(priors=self.prior, log_prior=self.objective.log_prior)]

    def _stages(self, first: Sequence[Surrogate], n: int) -> Iterator[tuple[Sequence[Surrogate], int]]:
        """The families to try in turn, each with the size of its design."""
        design, is_contest = self.source.grown_to(n), len(first) > 1
        worked, is_scalar = int(design.valid.sum()), design.y.ndim == 1
        size, flexible = worked * len(self.prior), first if is_contest else self._flexible()
        is_cheap = self.may_add_points and self.objective.seconds is not None
        has_room = self.may_add_points and is_scalar and self.source.room > 0
        has_gradients = is_scalar and (self.objective.gradient is not None or design.gradients is not None)
        if not is_contest:
            yield first, n
        elif size > _QUICK_GP and is_cheap and not self.objective.is_log_density and len(first) > 2:
            yield first[2:], first[2].design_size(3.0)  # the quadratic, which a large model's likelihood never suits
            flexible = first[:2]
        if size <= _QUICK_GP:
            yield flexible, n
        if has_room:
            return
        if has_gradients:
            yield self._network(), n
        if size > _QUICK_GP:
            # A GP for each mode of a curve is worth its time only if evaluations are dear.
            yield flexible if size <= _LARGEST_GP and (is_scalar or not is_cheap) else flexible[1:], n
        if is_scalar and not has_gradients and worked >= _FEWEST_FOR_NETWORK:
            yield self._network(), n

    def run(self, first: Sequence[Surrogate], n: int) -> Surrogate:
        """Begin with the `first` families on `n` points: a quadratic, or the contest of method="auto"."""
        fits: list[Surrogate] = []
        refusals = []
        for families, size in self._stages(first, n):
            try:
                fits += self.fitted(families, size)
            except DesignError as error:
                refusals.append(error)
            if fits and self._shortfall(best_of(fits)) <= 1:
                break
        best = best_of(fits) if fits else None
        if self.may_add_points and self.source.grown_to(0).y.ndim == 1:
            best = self._with_more_points(best, n)
        if best is None:
            raise refusals[0]
        if len(first) > 1 or best.settings == first[0].settings:
            return best
        if not (fits and isinstance(fits[0], pce) and fits[0].order == 2):
            return best.with_choice("Chosen as too few points worked for the quadratic")
        checked, tried, used = fits[0].diagnostics, len(fits[0].design), len(best.design)
        return best.with_choice(
            f"Chosen on {'the same' if used == tried else f'{used:,}'} evaluations, "
            f"after the quadratic had Q2 {checked.Q2:.2f} and Spearman {checked.spearman:.2f} on {tried:,}"
        )

    def _with_more_points(self, best: Surrogate | None, n: int) -> Surrogate | None:
        def is_wanted() -> bool:
            return self.source.room > 0 and (best is None or self._shortfall(best) > 1)

        def improved(families: Sequence[Surrogate]) -> Surrogate:
            return min(filter(None, [best_of(self.fitted(families, n)), best]), key=self._shortfall)

        while is_wanted() and _GROWTH[0] * n * len(self.prior) <= _QUICK_GP:
            n = min(_GROWTH[1] * n, _QUICK_GP // len(self.prior))
            best = improved(self._flexible())
        if is_wanted() and self.objective.gradient is not None and not self._needs_log_error:
            self.source.ascend()
        # Over its own mass a log density needs so small an error that only the whole budget is worth a try.
        n = self.source.budget if self._needs_log_error else max(n, _FIRST_FOR_NETWORK)
        while is_wanted():
            best = improved(self._network())
            n = int(n * np.clip(1.5 * self._shortfall(best), *_GROWTH))  # the squared error falls about as 1 / n
        return best
