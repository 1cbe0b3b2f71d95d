"""Which products of polynomials a chaos expansion holds."""

import functools
import math

import numpy as np

from rise_py.common.types import Indices

MAX_TERMS = 10_000


@functools.lru_cache(maxsize=8)
def multi_indices(d: int, order: int, qnorm: float) -> Indices:
    """Each term's degree in each of `d` inputs, for all terms with sum(degree ** qnorm) <= order ** qnorm.

    The constant comes first, then terms by total degree. Callers share the result and must not change it.
    """
    # The slack keeps terms that lie exactly on the limit, such as the squares, whatever the rounding.
    budget = order**qnorm * (1 + 1e-12)
    costs = np.arange(order + 1) ** qnorm
    if qnorm == 1:
        _check_count(math.comb(d + order, order), d, order, "")
    terms = np.zeros((1, d), dtype=np.int64)
    spent = np.zeros(1)
    for j in range(d):
        rows, degrees = np.nonzero(spent[:, None] + costs[1:] <= budget)
        _check_count(len(terms) + len(rows), d, order, "at least ")
        added = terms[rows]
        added[:, j] = degrees + 1
        terms, spent = (
            np.concatenate([terms, added]),
            np.concatenate([spent, spent[rows] + costs[degrees + 1]]),
        )
    return terms[np.lexsort([*(-terms.T[::-1]), terms.sum(axis=1)])]


def _check_count(count: int, d: int, order: int, qualifier: str) -> None:
    if count > MAX_TERMS:
        raise ValueError(
            f"order {order} in {d} parameters has {qualifier}{count:,} terms, over the limit of {MAX_TERMS:,}; "
            "lower order, or set qnorm below 1 to drop interactions"
        )
