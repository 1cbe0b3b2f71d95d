"""From a function and a prior to a fitted surrogate: draw a design, evaluate it, fit."""

import inspect
import math
import numbers
from typing import Any

import numpy as np

from rise_py.common.options import accepts_pairs, check_choice, flag, whole_number
from rise_py.common.types import Seed
from rise_py.engine.evaluation import PENALTIES, Design, Target, evaluate
from rise_py.engine.surrogates.chaos import pce
from rise_py.engine.surrogates.contract import Surrogate
from rise_py.engine.surrogates.designs import doe
from rise_py.priors import as_prior


@accepts_pairs
def emulate_function(
    target: Target,
    priors: Any,
    *,
    method: str = "pce",
    order: int = 2,
    qnorm: float = 1.0,
    nsamples: int | None = None,
    oversampling: float = 3.0,
    scheme: str = "latin_hypercube",
    use_priors: bool = True,
    design: Design | None = None,
    penalty: Any = PENALTIES,
    progress: bool = True,
    rng: Seed = None,
) -> Surrogate:
    """A surrogate of `target` over `priors`, or over their bounds if `use_priors` is false.

    The design has `nsamples` points, or else `oversampling` for each term. Given an evaluated `design`, this
    refits it and calls nothing. Values of `target` equal to a `penalty` count as failures.
    """
    check_choice("method", method, ["pce"])
    prior = as_prior(None, None, priors)
    prior = prior if flag("use_priors", use_priors) else prior.flattened()
    surrogate = pce(priors=prior, order=order, qnorm=qnorm)
    if design is not None:
        if not isinstance(design, Design):
            raise TypeError("design must come from an earlier emulate; for your own points use fit(pce(...), X, y)")
        return surrogate.fit(design)
    if not (isinstance(oversampling, numbers.Real) and 1 <= oversampling < math.inf):
        raise ValueError(f"oversampling is the number of points for each term, at least 1; got {oversampling!r}")
    n = surrogate.design_size(oversampling) if nsamples is None else whole_number("nsamples", nsamples, 1)
    surrogate.check_size(n)
    X = doe(n=n, priors=prior, scheme=scheme, rng=rng)
    return surrogate.fit(evaluate(target, X, prior, penalties=np.atleast_1d(penalty).tolist(), progress=progress))


EMULATE_OPTIONS = list(inspect.signature(emulate_function).parameters)[2:]
