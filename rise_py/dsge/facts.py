"""What `get` knows about a DSGE model."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rise_py.dsge.economy import Economy

if TYPE_CHECKING:
    import pandas as pd

    from rise_py.dsge.solution import Solution


def facts(economy: Economy, solved: Callable[[], "Solution"]) -> dict[str, Callable[[], Any]]:
    spec, regimes = economy.spec, economy.system.regimes

    def transition_matrix() -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(solved().Q, regimes.labels, regimes.labels, copy=True)

    known: dict[str, Callable[[], Any]] = {
        "sstate": lambda: solved().steady_state,
        "solution": lambda: solved().table,
        "definitions": lambda: solved().definitions,
        "transition_matrix": transition_matrix,
        "tex": spec.descriptions.copy,
        "data": lambda: copy.copy(economy.observed.data if spec.datafile else economy.data),
    }
    for key, (names, subsets) in _lists(economy).items():
        known[key] = names.copy
        for subset, members in subsets.items():
            known[f"{key}({subset})"] = [name for name in names if name in members].copy
            known[f"{key}(~{subset})"] = [name for name in names if name not in members].copy
    return known


def _lists(economy: Economy) -> dict[str, tuple[list[str], dict[str, set[str]]]]:
    """Each list of names, with its subsets."""
    spec, system, regimes = economy.spec, economy.system, economy.system.regimes
    lagged, led = ({system.slots[i][0] for i in places} for places in (system.lagged, system.led))
    variables = {
        "original": {name for name in spec.variables if name.isidentifier()},
        "observed": {*spec.observables},
        "log_var": spec.log_variables,
        "state": lagged,
        "predetermined": lagged - led,
        "forward_looking": led - lagged,
        "pred_frwrd_looking": lagged & led,
        "static": {*spec.variables} - lagged - led,
    }
    transitions = {name for name in spec.parameters if any(name.startswith(f"{c.name}_tp_") for c in spec.chains)}
    switching = {name for base in spec.switching for name in regimes.values_of(base)}
    return {
        "endo_list": (spec.variables, variables),
        "exo_list": (spec.shocks, {"observed": {*spec.forcing}}),
        "obs_list": ([*spec.observables, *spec.forcing], {"endogenous": {*spec.observables}}),
        "par_list": ([*spec.parameters], {"switching": switching, "trans_prob": transitions}),
        "def_list": ([*spec.definitions], {}),
        "chain_list": ([chain.name for chain in spec.chains], {}),
        "regime_list": (regimes.labels, {}),
        "state_list": (regimes.state_labels, {}),
    }
