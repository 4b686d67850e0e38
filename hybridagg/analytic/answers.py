"""Results by path, each worked out when it is first read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import sympy

from ..errors import UnknownPath, unknown


class Answers(Mapping[str, sympy.Expr]):
    """A path that is not `known` is not listed, and reading it lets `find` raise the reason."""

    def __init__(
        self,
        paths: Iterable[str],
        find: Callable[[str], sympy.Expr],
        where: str,
        known: Callable[[str], bool] | None = None,
        what: str = "path",
    ) -> None:
        self._paths, self._find, self._known = dict.fromkeys(paths), find, known
        self._where, self._what = where, what
        self._found: dict[str, sympy.Expr] = {}

    def __getitem__(self, path: str) -> sympy.Expr:
        if path not in self._paths:
            raise UnknownPath(str(unknown(self._what, path, self._paths, self._where)))
        if path not in self._found:
            self._found[path] = self._find(path)
        return self._found[path]

    def __contains__(self, path: object) -> bool:
        return path in self._paths and (self._known is None or self._known(str(path)))

    def get(self, path: str, default: Any = None) -> Any:
        known = path in self
        return self[path] if known else default

    @cached_property
    def _listed(self) -> list[str]:
        return [path for path in self._paths if path in self]

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)

    def __repr__(self) -> str:
        return repr(dict(self))
