"""The options of a DSGE model, under RISE's names."""

import math
from dataclasses import dataclass, fields
from typing import Any

from rise_py.common.options import flag, whole_number

UNIT_ROOT_MARGIN = 1e-6


@dataclass(frozen=True)
class Settings:
    estim_start_date: Any = None
    estim_end_date: Any = None
    first_obs: int = 1
    nobs: int | None = None
    data_demean: bool = False
    logdata: bool = False
    kf_presample: int = 0
    kf_init_variance: float | None = None
    sstate_imposed: bool = False
    stability_criterion: float | None = None
    solve_order: int = 1
    solve_linear: bool = False  # a hint that RISE needs; Newton's method finds a linear steady state in one step

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            name: flag(name, getattr(self, name))
            for name in ("data_demean", "logdata", "sstate_imposed", "solve_linear")
        }
        for name, minimum in (("first_obs", 1), ("nobs", 1), ("kf_presample", 0)):
            if not (name == "nobs" and self.nobs is None):
                checked[name] = whole_number(name, getattr(self, name), minimum)
        for name in ("kf_init_variance", "stability_criterion"):
            value = getattr(self, name)
            if value is not None and (isinstance(value, str) or not 0 < value < math.inf):
                raise ValueError(f"{name} must be a positive number, or None; got {value!r}")
        if self.solve_order != 1:
            raise ValueError(f"solve_order={self.solve_order!r} is not supported; models are solved at order 1")
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def radius(self) -> float:
        """Roots of smaller modulus are stable."""
        return float(self.stability_criterion or 1 + UNIT_ROOT_MARGIN)


SETTING_NAMES = [field.name for field in fields(Settings)]
