"""Names, and the paths made of them: `"floor[2].room[*].T"`."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..errors import ModelError

_STEP = re.compile(r"([^.\[\]*]+)(?:\[([0-9]+(?:,[0-9]+)?|\*|[0-9]*:[0-9]*(?::[1-9][0-9]*)?)\])?")


class Step(NamedTuple):
    """One part of a path. `position` is digits, `"*"`, a slice, or None without brackets."""

    name: str
    position: str | None

    @property
    def is_wild(self) -> bool:
        return self.position == "*" or ":" in (self.position or "")

    def among(self, count: int) -> range:
        """Which of `count` instances a wild step stands for."""
        bounds = str(self.position).replace("*", ":").split(":")
        return range(count)[slice(*(int(each) if each else None for each in bounds))]

    def __str__(self) -> str:
        return self.name if self.position is None else f"{self.name}[{self.position}]"


def check_name(name: object, what: str) -> None:
    if not isinstance(name, str) or not name:
        raise ModelError(f"the name of {what} must be text that is not empty, not {name!r}.")
    if set(name) & set(".[]*"):
        raise ModelError(f"the name {name!r} holds one of . [ ] *, which paths use. Rename it.")


def split(path: object) -> list[Step]:
    if getattr(path, "is_Symbol", False):
        raise ModelError(f"a path is text, not a symbol. Write {str(path)!r}, in quotes.")
    matches = [_STEP.fullmatch(step) for step in path.split(".")] if isinstance(path, str) else []
    steps = [Step(*match.groups()) for match in matches if match]
    if not steps or len(steps) < len(matches):
        raise ModelError(f"{path!r} is not a path. Write text such as 'h' or 'room[3].T'.")
    return steps


def covers(steps: list[Step], name: str) -> int:
    """How many of `steps` the name of an element accounts for; 0 if it is another element.

    In a flattened scheme a name is itself a path, such as `"floor[2].room"`.
    """
    if "." not in name:
        return int(steps[0].name == name)
    *outer, last = split(name)
    inside = len(steps) > len(outer) and steps[len(outer)].name == last.name
    same = all(
        step == own or (step.name == own.name and _includes(step, own.position))
        for step, own in zip(steps, outer, strict=False)
    )
    return (len(outer) + 1) * (inside and same)


def _includes(step: Step, position: str | None) -> bool:
    return position is not None and step.is_wild and int(position) in step.among(sys.maxsize)


def components_of(name: str, components: Mapping[str, list[str]]) -> list[str] | None:
    """The names that `"x"`, `"x[*]"` or `"x[2:5]"` stands for, if x is a vector."""
    stem, _, position = name.removesuffix("]").rpartition("[")
    step = Step(stem, position)
    if stem in components and step.is_wild:
        return [components[stem][k] for k in step.among(len(components[stem]))] or None
    return components.get(name)


def matching(path: str, names: Iterable[str]) -> list[str]:
    """The parameters of a flattened scheme, such as `"floor[2].k"`, that `path` stands for."""
    steps = split(path)
    return [
        name
        for name in names
        if covers(steps, name) == len(steps) and name.endswith(f".{steps[-1]}")
    ]


def order(name: str) -> list[tuple[str, int]]:
    """Sorts paths by their names as text, and by their indices as numbers."""
    return [(step.name, int(step.position or 0)) for step in split(name)]
