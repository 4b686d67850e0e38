"""The Python functions of one flow that SciPy's solvers need, generated when first asked for."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..program.flow_source import jacobian_source
from ..program.kind import Kind
from .namespace import load_with_python


class Formulas:
    def __init__(self, kind: Kind, regime: int, functions: dict[str, Any]) -> None:
        self.kind, self.regime = kind, regime
        self.n_flowing = len(kind.form.rates)
        self.rates = functions[f"rates_{regime}"]
        self.rate_sizes = functions[f"rate_sizes_{regime}"]
        self.residuals = functions[f"residuals_{regime}"]
        self.residual_sizes = functions[f"residual_sizes_{regime}"]

    @functools.cached_property
    def jacobian(self) -> tuple[list[int], list[int], Callable[..., list[float]]]:
        source = jacobian_source(self.kind.cells, self.kind.regimes[self.regime])
        loaded = load_with_python(source, self.kind.callables)
        return loaded["ROWS"], loaded["COLUMNS"], loaded["jacobian"]


def formulas_for(kind: Kind, z: list[float]) -> Formulas:
    """Those of the flow that holds for the cells `z`."""
    if kind.loaded is None:
        functions = load_with_python(kind.solver_source, kind.callables)
        flows = [Formulas(kind, regime, functions) for regime in range(len(kind.regimes))]
        kind.loaded = functions["regime"], flows
    regime, flows = kind.loaded
    return flows[regime(z)]
