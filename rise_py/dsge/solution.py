"""The first-order solution, and the reason when there is none."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg

from rise_py.common.failure import Cause, Failure
from rise_py.common.types import Array
from rise_py.dsge.kernels import first_order
from rise_py.dsge.system import System

if TYPE_CHECKING:
    import pandas as pd

_FAILURES = {
    first_order.INDETERMINATE: Failure(Cause.INDETERMINATE, "too many stable roots, so many solutions"),
    first_order.EXPLOSIVE: Failure(Cause.EXPLOSIVE, "too few stable roots, so no stable solution"),
    first_order.NOT_FINITE: Failure(Cause.SINGULAR, "a derivative is not finite at the steady state"),
}


@dataclass(frozen=True, eq=False)
class Solution:
    """x = policy @ [lagged variables, shocks], in deviations from the steady state, which ends `values`."""

    system: System
    values: Array
    policy: Array

    @property
    def parameters(self) -> dict[str, float]:
        """After the steady-state block has set its own."""
        return dict(zip(self.system.spec.parameters, self.values.tolist()))

    @property
    def steady_state(self) -> dict[str, float]:
        names = self.system.spec.variables
        return dict(zip(names, self.values[-len(names) :].tolist()))

    @property
    def definitions(self) -> dict[str, float]:
        names = self.system.spec.definitions
        return dict(zip(names, self.system.definitions(self.values).tolist())) if names else {}

    @property
    def table(self) -> "pd.DataFrame":
        """As RISE prints it: a column for each variable, and a row for each lagged variable and shock."""
        import pandas as pd

        spec = self.system.spec
        states = [f"{name}{{{date - 1}}}" for name, date in (self.system.slots[i] for i in self.system.lagged)]
        return pd.DataFrame(self.policy[: len(spec.variables)].T, states + spec.shocks, spec.variables)


def solve_policy(system: System, linearisation: Array, radius: float) -> Array | Failure:
    """The unique solution whose roots are below `radius` in modulus."""
    policy = np.empty((len(system.slots), len(system.lagged) + len(system.spec.shocks)))
    status = first_order.solve_first_order(linearisation, system.entries, system.lagged, system.led, radius, policy)
    if status == first_order.SOLVED:
        return policy
    return _FAILURES[status] if status in _FAILURES else _diagnose(system, linearisation, radius)


def _diagnose(system: System, linearisation: Array, radius: float) -> Failure:
    """Count the stable roots. Doubling gives no verdict when, say, a complex pair straddles the split."""
    n, ns, nf = len(system.slots), len(system.lagged), len(system.led)
    rows, columns, units = system.entries.T
    jacobian = np.zeros((n, n + ns + nf + len(system.spec.shocks)))
    jacobian[rows, columns] = linearisation[: len(rows)] * linearisation[len(rows) + units]
    jacobian /= np.abs(jacobian[:, : n + ns + nf]).max(axis=1, keepdims=True) + np.finfo(float).tiny

    # now @ [s(-1), x] = ahead @ [s, x(+1)]
    now, ahead = np.zeros((ns + n, ns + n)), np.zeros((ns + n, ns + n))
    now[:n, :ns], now[:n, ns:] = -jacobian[:, n : n + ns], -jacobian[:, :n]
    ahead[:n, ns + system.led] = jacobian[:, n + ns : n + ns + nf]
    now[n + np.arange(ns), ns + system.lagged] = 1.0
    ahead[n:, :ns] = np.eye(ns)
    top, bottom = np.abs(linalg.eigvals(now, ahead, homogeneous_eigvals=True))
    if np.any(top + bottom < 1e-10):
        return Failure(Cause.SINGULAR, "the equations do not determine every variable; is one redundant?")
    stable = np.count_nonzero(top < radius * bottom)
    if stable == ns:
        return Failure(Cause.SINGULAR, "the rank condition fails: the stable roots miss a lagged variable")
    return _FAILURES[first_order.INDETERMINATE if stable > ns else first_order.EXPLOSIVE]
