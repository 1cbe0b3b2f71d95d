"""Adding runs to a hierarchical emulator, each with its partners."""

from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from rise_py.common.options import accepts_pairs, check_option_names, whole_number
from rise_py.common.types import Seed
from rise_py.engine.evaluation import PENALTIES, Evaluator, Running, Target, seed_for
from rise_py.engine.surrogates.designs import doe
from rise_py.engine.surrogates.gaussian.validation import pivoted_cholesky
from rise_py.engine.surrogates.inputs import likely_to_work

if TYPE_CHECKING:
    from rise_py.engine.surrogates.nested.emulator import hierarchical

H = TypeVar("H", bound="hierarchical")


@accepts_pairs
def refine(
    h: H, f: Target, nadd: int, *, penalty: Any = PENALTIES, progress: bool = True, rng: Seed = None, **running: Any
) -> H:
    check_option_names("refine", running, [*Running.__annotations__, "penalty", "progress", "rng"])
    subsets = h.structure.subsets
    count = whole_number("nadd", nadd, len(subsets)) // len(subsets)
    h.check_size(len(h.design) + count * len(subsets))
    pool = doe(n=max(1000, 3 * count), priors=h.priors, rng=seed_for(running.get("store"), rng))
    hopeful = likely_to_work(h.inputs(pool), h.inputs, h.design)
    pool = pool[hopeful] if hopeful.sum() >= count else pool
    # Pivoting takes the largest variance that is left, as if the earlier choices had been run.
    chosen = pool[pivoted_cholesky(h.error_covariance(pool))[1][:count]]
    X = np.vstack([h.structure.only(subset, chosen) for subset in subsets])
    with Evaluator(f, h.priors, penalty=penalty, earlier=h.design, **running) as run:
        return h.fit_quietly(h.design.extended(run(X, progress))).with_warnings()
