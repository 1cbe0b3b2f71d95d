"""Adding runs to a hierarchical emulator, each with its partners."""

from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from rise_py.common.options import accepts_pairs, whole_number
from rise_py.common.types import Seed
from rise_py.engine.evaluation import Target, evaluate
from rise_py.engine.surrogates.designs import doe
from rise_py.engine.surrogates.gaussian.validation import pivoted_cholesky
from rise_py.engine.surrogates.refinement import likely_to_work

if TYPE_CHECKING:
    from rise_py.engine.surrogates.nested.emulator import hierarchical

H = TypeVar("H", bound="hierarchical")


@accepts_pairs
def refine(h: H, f: Target, nadd: int, *, rng: Seed = None, **running: Any) -> H:
    subsets = h.structure.subsets
    count = whole_number("nadd", nadd, len(subsets)) // len(subsets)
    h.check_size(len(h.design) + count * len(subsets))
    pool = doe(n=max(1000, 3 * count), priors=h.priors, rng=rng)
    hopeful = likely_to_work(h.inputs(pool), h.inputs, h.design)
    pool = pool[hopeful] if hopeful.sum() >= count else pool
    # Pivoting takes the largest variance that is left, as if the earlier choices had been run.
    chosen = pool[pivoted_cholesky(h.error_covariance(pool))[1][:count]]
    X = np.vstack([h.structure.only(subset, chosen) for subset in subsets])
    return h.fit_quietly(h.design.extended(evaluate(f, X, h.priors, has_worked=True, **running))).with_warnings()
