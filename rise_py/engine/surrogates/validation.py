"""Judging designs and surrogates on points that were set aside."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy

from rise_py.common.options import accepts_pairs, whole_number
from rise_py.common.points import as_numbers, as_rows
from rise_py.common.reports import Report, with_progress
from rise_py.common.types import Array, Seed
from rise_py.engine.evaluation import Design
from rise_py.engine.saving import Saveable
from rise_py.engine.surrogates.contract import Surrogate
from rise_py.engine.surrogates.gaussian.emulator import gp
from rise_py.engine.surrogates.inputs import nearest
from rise_py.engine.surrogates.noise import Noise
from rise_py.engine.surrogates.regressors import NAMED, regressor
from rise_py.priors import as_prior

if TYPE_CHECKING:
    import pandas as pd


class Split(NamedTuple):
    """Training fits, compression included. Validation picks settings. The test only grades."""

    train: Design
    validation: Design
    test: Design


class Quality(NamedTuple):
    """In the unit cube of the prior's probabilities. Lower discrepancy (centred L2) and larger distance are better."""

    discrepancy: float
    smallest_distance: float


@accepts_pairs
def split(
    X: Any,
    y: Any = None,
    lb: Any = None,
    ub: Any = None,
    *,
    priors: Any = None,
    shares: Sequence[float] = (0.8, 0.1, 0.1),
    shuffle: bool = False,
    rng: Seed = None,
) -> Split:
    """Three disjoint designs, from evaluated points or from a `Design`. Repeats of a point stay in one of them."""
    design = X if isinstance(X, Design) else Design.from_values(X, y, as_prior(lb, ub, priors))
    _, first, places = np.unique(design.X, axis=0, return_index=True, return_inverse=True)
    order = np.random.default_rng(rng).permutation(len(first)) if shuffle else np.argsort(np.argsort(first))
    ends = np.rint(np.cumsum(shares) * len(first))
    if len(shares) != 3 or abs(sum(shares) - 1) > 1e-9 or np.any(np.diff(ends, prepend=0) < 1):
        raise ValueError("shares must be three numbers that sum to 1, each large enough to hold a point")
    which = np.searchsorted(ends, order[places.ravel()], side="right")
    return Split(*(design.rows(which == k) for k in range(3)))


@accepts_pairs
def design_quality(X: Any, lb: Any = None, ub: Any = None, *, priors: Any = None) -> Quality:
    """How evenly the rows of `X` fill the box [lb, ub], or `priors`."""
    prior = as_prior(lb, ub, priors)
    U = prior.cdf(as_rows(X, prior.names)).reshape(-1, len(prior))
    return Quality(float(scipy.stats.qmc.discrepancy(U)) ** 0.5, float(nearest(U, U, 2)[1].min()))


def _errors(s: Surrogate, test: Design, noise: Any) -> Array:
    """A row for each test point that did not fail, in units of `noise`."""
    errors = (s.predict(test.X[test.valid]) - test.y[test.valid]).reshape(test.valid.sum(), -1)
    return errors / Noise(1.0 if noise is None else noise, errors.shape[1]).sd


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Report, Saveable):
    """`rms` has a row for each family and a column for each of `sizes`. `fits` are those at the last size."""

    sizes: list[int]
    rms: dict[str, list[float]]
    fits: dict[str, Surrogate]
    unit: str

    @property
    def best(self) -> Surrogate:
        """The fit with the smallest error at the last size."""
        return self.fits[min(self.rms, key=lambda label: self.rms[label][-1])]

    @property
    def table(self) -> "pd.DataFrame":
        """The errors, a row for each family."""
        import pandas as pd

        return pd.DataFrame(
            [[label, *row] for label, row in self.rms.items()], columns=["family", *map(str, self.sizes)]
        )

    def _title(self) -> str:
        return f"RMS error on held-out points, in {self.unit}, by number of runs"

    def _format(self, number: float) -> str:
        return f"{number:.4g}"

    def plot(self, ax: Any = None) -> Any:
        """The errors against the number of runs. Returns the matplotlib figure."""
        from rise_py.plots.curves import plot_learning

        return plot_learning(self.sizes, self.rms, self.unit, ax)


@accepts_pairs
def compare(
    train: Design,
    held_out: Design,
    *,
    families: Any = (*NAMED, "gp"),
    sizes: Sequence[int] | None = None,
    noise: Any = None,
    progress: bool = True,
) -> Comparison:
    """Fit each of `families` to the first rows of `train`, for each of `sizes`, and score it on `held_out`.

    A family is a name or a surrogate; a dict gives them labels. With `noise`, errors are in its units.
    """
    held_out.check_held_out(train)
    counts = [len(train)] if sizes is None else sorted(whole_number("a size", size, 1) for size in sizes)
    if counts[-1] > len(train):
        raise ValueError(f"a size of {counts[-1]} is more than the {len(train)} training points")
    labelled = (
        families if isinstance(families, Mapping) else {f if isinstance(f, str) else f.describe(): f for f in families}
    )
    blanks = {
        label: gp(priors=train.priors) if f == "gp" else regressor(f, priors=train.priors) if isinstance(f, str) else f
        for label, f in labelled.items()
    }
    compression = {"noise": noise} if noise is not None and train.y.ndim == 2 else {}
    fits, rms = {}, {label: list[float]() for label in blanks}
    for label, count in with_progress([(label, count) for label in blanks for count in counts], "comparing", progress):
        fits[label] = blanks[label].for_outputs_of(train, compression).fit_quietly(train.rows(slice(count)))
        rms[label].append(float(np.sqrt(np.mean(_errors(fits[label], held_out, noise) ** 2))))
    return Comparison(counts, rms, fits, "the target's units" if noise is None else "noise sds")


@accepts_pairs
def learning_curve(s: Surrogate, train: Design, held_out: Design, **options: Any) -> Comparison:
    """`compare` for one surrogate, by default at sizes that double up to all of `train`."""
    doubling = [len(train) >> k for k in range(6) if len(train) >> k >= min(25, len(train))]
    options.setdefault("sizes", doubling)
    return compare(train, held_out, families=[s.over(s.priors)], **options)


@accepts_pairs
def error_map(s: Surrogate, held_out: Design, *, noise: Any = None) -> Any:
    """A figure of where the error is: each held-out point's RMS, over pairs of parameters."""
    from rise_py.plots.curves import plot_error_map

    rms = np.sqrt(np.mean(_errors(s, held_out, noise) ** 2, axis=1))
    return plot_error_map(s.names, held_out.X[held_out.valid], rms, "RMS error" + " / noise" * (noise is not None))


@accepts_pairs
def parameter_shift(s: Surrogate, x: Any, error: Any, *, noise: Any = 1.0) -> "pd.DataFrame":
    """How far an `error` in the outputs moves the best-fitting parameters near `x`: inv(J'J) J' error.

    Beside each shift is the sd that the `noise` alone leaves in that parameter.
    """
    import pandas as pd

    slopes = s.gradient(x)[0].reshape(-1, len(s.names))
    errors, white = as_numbers(error, "error").ravel(), Noise(noise, len(slopes))
    if len(errors) != len(slopes):
        raise ValueError(f"error needs one value for each of the {len(slopes)} outputs; got {len(errors)}")
    inverse = np.linalg.pinv(white.whiten(slopes.T).T)
    return pd.DataFrame({"shift": inverse @ white.whiten(errors), "sd": np.linalg.norm(inverse, axis=1)}, s.names)
