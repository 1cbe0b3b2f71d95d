"""What the form of the static equations says about how to solve them."""

import graphlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import symengine as se
from scipy import sparse
from scipy.sparse import csgraph

from rise_py.common.symbolic import Expr
from rise_py.common.types import Indices


class Block(NamedTuple):
    """Equations that must be solved together, their unknowns, and which of those must be positive or divide."""

    rows: Indices
    columns: Indices
    positive: Any
    divides: Any


def blocks(statics: Sequence[Expr], levels: Sequence[Expr], logged: Sequence[bool]) -> list[Block]:
    """The block triangular form (Dulmage and Mendelsohn), in the order of solution, and then the whole system."""
    n, place = len(levels), {level: j for j, level in enumerate(levels)}
    reads = np.zeros((n, n), dtype=bool)
    for i, static in enumerate(statics):
        reads[i, [place[symbol] for symbol in static.free_symbols if symbol in place]] = True
    positive, divides = (
        np.array([level in symbols for level in levels])
        for symbols in (_guarded(statics, False), _guarded(statics, True))
    )
    positive |= logged

    row_of = csgraph.maximum_bipartite_matching(sparse.csr_array(reads), perm_type="row")
    # A unit root leaves an equation with no unknown of its own, and a level that none determines.
    row_of[row_of < 0] = np.setdiff1d(np.arange(n), row_of)
    count, group = csgraph.connected_components(sparse.csr_array(reads[row_of]), connection="strong")
    members = [np.flatnonzero(group == g) for g in range(count)]
    needs = {g: set(group[reads[row_of[columns]].any(axis=0)].tolist()) - {g} for g, columns in enumerate(members)}
    order = [members[g] for g in graphlib.TopologicalSorter(needs).static_order()]
    return [
        Block(np.sort(row_of[columns]), columns, positive[columns], divides[columns])
        for columns in (*order, np.arange(n))
    ]


def _guarded(expressions: Sequence[Expr], divisors: bool) -> set[Expr]:
    """Those under a log or a fractional power, alone or as a factor; with `divisors`, under a negative one too."""
    found, seen, pending = set(), set(), [(expression, False) for expression in expressions]
    while pending:
        node, inside = pending.pop()
        if (node, inside) in seen:
            continue
        seen.add((node, inside))
        if node.is_Symbol:
            found |= {node} if inside else set()
        elif isinstance(node, se.Pow):
            base, exponent = node.args
            whole = exponent.is_Number and exponent.is_real and float(exponent).is_integer()
            pending += [(base, inside or not whole or (divisors and float(exponent) < 0)), (exponent, False)]
        else:
            pending += [(part, isinstance(node, se.log) or (inside and node.is_Mul)) for part in node.args]
    return found
