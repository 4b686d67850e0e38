"""Names, and the paths made of them: `"floor[2].room[*].T"`."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Container, Iterable, Mapping
from typing import NamedTuple

from ..errors import ModelError

_MANY = r"\*|[0-9]*:[0-9]*(?::[1-9][0-9]*)?"
_WILD = re.compile(rf"\[({_MANY})\]")
_STEP = re.compile(rf"([^.\[\]*]+)(?:\[([0-9]+(?:,[0-9]+)?|{_MANY})\])?")


class PathStep(NamedTuple):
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


def free_name(stem: str, taken: Container[str]) -> str:
    """The first of `stem`, `stem_2`, ... that is not taken."""
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return name


def split(path: object) -> list[PathStep]:
    if getattr(path, "is_Symbol", False):
        raise ModelError(f"a path is text, not a symbol. Write {str(path)!r}, in quotes.")
    matches = [_STEP.fullmatch(step) for step in path.split(".")] if isinstance(path, str) else []
    steps = [PathStep(*match.groups()) for match in matches if match]
    if not steps or len(steps) < len(matches):
        raise ModelError(f"{path!r} is not a path. Write text such as 'h' or 'room[3].T'.")
    return steps


def joined(*parts: object) -> str:
    """Of a lone aggregate the path is empty, and so is the name of a probe's measure."""
    return ".".join(filter(None, map(str, parts)))


def entered(steps: list[PathStep], elements: Collection[str]) -> list[tuple[int, str]]:
    """The elements that a path leads into, each with the number of steps that its name takes.

    There can be several only in a flattened scheme, where a name is itself a path.
    """
    if steps[0].name in elements:
        return [(1, steps[0].name)]
    nested = (name for name in elements if "." in name and not name.endswith("*"))
    return [(depth, name) for name in nested if (depth := _covers(steps, name))]


def _covers(steps: list[PathStep], name: str) -> int:
    """How many of `steps` a name such as `"floor[2].room"` accounts for, or else 0."""
    *outer, last = split(name)
    inside = len(steps) > len(outer) and steps[len(outer)].name == last.name
    same = all(
        step == own or (step.name == own.name and _includes(step, own.position))
        for step, own in zip(steps, outer, strict=False)
    )
    return (len(outer) + 1) * (inside and same)


def _includes(step: PathStep, position: str | None) -> bool:
    return position is not None and step.is_wild and int(position) in step.among(sys.maxsize)


def components_of(name: str, components: Mapping[str, list[str]]) -> list[str] | None:
    """The names that `"x"`, `"x[*]"` or `"x[2:5]"` stands for, if x is a vector."""
    stem, _, position = name.removesuffix("]").rpartition("[")
    step = PathStep(stem, position)
    if stem in components and step.is_wild:
        return [components[stem][k] for k in step.among(len(components[stem]))] or None
    return components.get(name)


def former_parameters(path: str, names: Iterable[str]) -> list[str]:
    """The parameters of a flattened scheme, such as `"floor[2].k"`, that `path` stands for."""
    steps = split(path.removesuffix("[*]"))
    return [
        name
        for name in names
        if _covers(steps, name) == len(steps) and name.endswith(f".{steps[-1]}")
    ]


def selected(pattern: str, labels: Iterable[str]) -> list[str]:
    """The labels that equal `pattern`, in which `[*]` or a slice stands for its indices."""
    if not isinstance(pattern, str):
        split(pattern)  # which says what to write
    pieces = _WILD.split(pattern)
    ranges = [PathStep("", position).among(sys.maxsize) for position in pieces[1::2]]
    shape = re.compile(r"\[([0-9]+)\]".join(map(re.escape, pieces[::2])))
    return [
        match[0]
        for match in map(shape.fullmatch, labels)
        if match and all(int(k) in among for k, among in zip(match.groups(), ranges, strict=True))
    ]


def order(name: str) -> list[tuple[str, int]]:
    """Sorts paths by their names as text, and by their indices as numbers."""
    return [(step.name, int(step.position or 0)) for step in split(name)]
