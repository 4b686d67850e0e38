"""What the results share: formulas by path, each worked out when it is first read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ...errors import unknown


class ByPath(Mapping[str, Any]):
    def __init__(self, paths: Iterable[str], find: Callable[[str], Any], where: str) -> None:
        self._paths, self._find, self._where = dict.fromkeys(paths), find, where
        self._found: dict[str, Any] = {}

    def __getitem__(self, path: str) -> Any:
        if path not in self._paths:
            raise KeyError(str(unknown("path", path, self._paths, self._where)))
        if path not in self._found:
            self._found[path] = self._find(path)
        return self._found[path]

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def __repr__(self) -> str:
        return repr(dict(self))
