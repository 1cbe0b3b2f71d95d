"""The function g that takes a term to zero with its switch, and the estimate of its exponent."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from rise_py.common.types import Array
from rise_py.engine.surrogates.gaussian.evidence import cost
from rise_py.engine.surrogates.gaussian.training import Form, first_guess, fit_from

LEAST_EXPONENT = 0.1
_GRID = (LEAST_EXPONENT, 0.3, 0.5, 0.75, 1.0, 1.25, 1.5, 2.0, 2.5, 3.0)
_HALVINGS = 4
# A smooth simulator has a whole exponent, by Taylor's theorem. These are the prior's point masses.
_WHOLE = {1.0: 0.45, 2.0: 0.2, 3.0: 0.05}
_TEMPERATURE = 3.0
_NEARLY_WHOLE = 0.2
_MOST_POINTS = 200
_SMALLEST_GATE = 1e-9


@dataclass(frozen=True)
class Gate:
    """g(u) = |u|^exponent, with the sign of u if it is `odd`.

    `sd` is the exponent's uncertainty. It matters below `closest`, where the runs no longer pin the term down.
    """

    exponent: float
    odd: bool
    sd: float = 0.0
    closest: float = 1.0

    @classmethod
    def of(cls, exponent: float) -> "Gate":
        return cls(exponent, round(exponent) % 2 == 1)

    def __call__(self, u: Array) -> Array:
        return np.abs(u) ** self.exponent * (np.sign(u) if self.odd else 1.0)

    def slope(self, u: Array) -> Array:
        """dg/du. At the off value it is that of the side above, and infinite for an exponent below 1."""
        with np.errstate(divide="ignore"):
            return self.exponent * np.abs(u) ** (self.exponent - 1) * np.where((u < 0) & (not self.odd), -1.0, 1.0)

    def relative_error(self, u: Array) -> Array:
        """Of g, for an exponent that is off by one `sd`."""
        return np.expm1(self.sd * np.log(self.closest / np.clip(np.abs(u), 1e-300, self.closest)))


def ungated(increments: Array, G: Array) -> tuple[Array, Array]:
    """psi = Delta / G, and the factor by which that magnifies the variance of the simulator's noise."""
    typical = math.sqrt(np.mean(G**2))
    G = np.copysign(np.maximum(np.abs(G), _SMALLEST_GATE * typical), G)
    return increments / G, (typical / G) ** 2


def estimate_gate(T: Array, increments: Array, u: Array, others: Array, form: Form) -> Gate:
    """The gate with the best marginal likelihood of the `increments`. `others` are the term's other gates."""
    closest = float(np.sort(np.abs(u))[1])
    rows = np.argsort(np.abs(u))[np.unique(np.linspace(0, len(u) - 1, _MOST_POINTS).astype(int))]
    T, increments, u, others = T[rows], increments[rows], u[rows], others[rows]

    def cost_of(gate: Gate) -> float:
        G = gate(u) * others
        psi, noisiness = ungated(increments, G / math.sqrt(np.mean(G**2)))
        process = fit_from(T, psi, first_guess(psi, T.shape[1], form), noisiness=noisiness)
        # The Jacobian of Delta -> psi is the sum of log G. Without it, large exponents would come out too small.
        return cost(process) - 0.5 * float(np.log(noisiness).sum())

    scans = []
    for odd in (True, False) if u.min() < 0 < u.max() else (None,):
        costs: dict[Gate, float] = {}
        exponents = list(_GRID)
        for _ in range(_HALVINGS + 1):
            costs |= {g: cost_of(g) for g in (Gate.of(p) if odd is None else Gate(p, odd) for p in exponents)}
            gates = sorted(costs, key=lambda gate: gate.exponent)
            k = int(np.argmin([costs[gate] for gate in gates]))
            exponents = [(gates[k].exponent + g.exponent) / 2 for g in gates[max(k - 1, 0) : k] + gates[k + 1 : k + 2]]
        scans.append(_summarise(gates, np.array([costs[gate] for gate in gates])))
    _, best, sd = max(scans, key=lambda scan: scan[0])
    return Gate(best.exponent, best.odd, sd, closest)


def _summarise(gates: list[Gate], costs: Array) -> tuple[float, Gate, float]:
    """The log evidence of a scan, its best gate, and the exponent's root mean squared distance from that."""
    p = np.array([gate.exponent for gate in gates])
    masses = np.array([_WHOLE.get(g.exponent, 0.0) * (g == Gate.of(g.exponent)) for g in gates])
    spread = (1 - sum(_WHOLE.values())) * np.gradient(p) / np.ptp(p)
    # A simulator is no draw from the process, so the likelihood is too sure of itself when it rejects a whole number.
    likelihoods = np.exp(costs.min() - costs)
    tempered = likelihoods ** (1 / _TEMPERATURE)
    best = int((masses * tempered).argmax() if (masses * tempered).max() > spread @ tempered else costs.argmin())
    sd = math.sqrt(np.average((p - p[best]) ** 2, weights=(masses + spread) * likelihoods))
    if p[best] > 0.5 and (gap := abs(p[best] - round(p[best]))) < _NEARLY_WHOLE:
        sd = max(sd, gap)
    return float(special.logsumexp(-costs, b=masses + spread)), gates[best], sd
