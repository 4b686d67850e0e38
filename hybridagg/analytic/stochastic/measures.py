"""The measures of a model in the long run, by path."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy

from ...errors import unknown

if TYPE_CHECKING:
    from .results import Stationary


class Measures(Mapping[str, sympy.Expr]):
    """The measures whose long-run values are known. Asking for another gives the reason."""

    def __init__(self, law: Stationary) -> None:
        self._law = law
        self.declared = {
            each.path_of(name): (each, measure)
            for each in law._system.instances
            for name, measure in each.aggregate.measures.items()
        }
        self._values: dict[str, sympy.Expr] = {}

    def __getitem__(self, path: str) -> sympy.Expr:
        if path not in self.declared:
            raise unknown("measure", path, self.declared, repr(self._law._system.model.name))
        if path not in self._values:
            with self._law._timed(f"the measure {path!r}"):
                self._values[path] = self._law._measure(path)
        return self._values[path]

    def __contains__(self, path: object) -> bool:
        return path in self.declared and any(self._law._known([path], self.__getitem__))

    def get(self, path: str, default: Any = None) -> Any:
        known = path in self
        return self[path] if known else default

    @cached_property
    def _paths(self) -> list[str]:
        return list(self._law._known(self.declared, self.__getitem__))

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def __repr__(self) -> str:
        return repr(dict(self))
