"""The `method=` of a run, for each aggregate."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..errors import ModelError, unknown
from ..structure.levels import Indices, Level
from .form.flows import Method

Methods = Method | Mapping[str, Method]
"""One for the whole model, or some by path."""
NAMES = ("auto", "taylor", "RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA")


def solver_name(method: Method) -> str:
    """Of the solver that SciPy takes for it."""
    return "DOP853" if method == "auto" else method if isinstance(method, str) else method.__name__


def assign_methods(level: Level, method: Methods) -> tuple[list[Method], Indices]:
    """The distinct methods, and the number of each leaf's. A later path wins over an earlier."""
    method_of = np.zeros(level.n_leaves, np.int64)
    if not isinstance(method, Mapping):
        return [_checked(method)], method_of
    methods: list[Method] = ["auto"]
    for path, chosen in method.items():
        if _checked(chosen) not in methods:
            methods.append(chosen)
        if path == level.name and path not in level.members:
            method_of[:] = methods.index(chosen)
            continue
        found = level.locate(path)
        if found.last is not None:
            raise unknown("element", str(found.last), found.level.members, repr(found.level.name))
        method_of[found.all_leaves()] = methods.index(chosen)
    return methods, method_of


def _checked(method: object) -> Method:
    if isinstance(method, str):
        if method not in NAMES:
            raise unknown("method", method, NAMES, "simulate")
        return method
    from scipy.integrate import OdeSolver

    if not (isinstance(method, type) and issubclass(method, OdeSolver)):
        raise ModelError(f"method must be a name or a subclass of OdeSolver, not {method!r}.")
    return method
