"""Sorts the leaves of a model into kinds, so that code is generated once for each."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError
from ..structure.levels import Indices
from ..structure.wiring import Wiring
from .form.flows import Method
from .form.parts import Parts
from .lanes.choice import Lanes, find_lanes
from .methods import Methods, assign_methods
from .passes.links import Link
from .passes.lowering import Recipe


def find_recipes(
    wiring: Wiring, method: Methods, compiled: bool, needs_one_form: bool, removable: Parts
) -> tuple[list[tuple[Recipe, Indices]], Lanes]:
    """Each recipe, with a row of leaves for each of its instances. The rest are lanes."""
    methods, method_of = assign_methods(wiring.flat.level, method)
    heads = wiring.components()
    method_of = _shared_methods(wiring, heads, methods, method_of)
    sorts = (wiring.flat.models * len(wiring.passed) + wiring.passed_of) * len(methods) + method_of

    def recipe(leaves: list[int], links: tuple[Link, ...]) -> Recipe:
        members = [
            (wiring.aggregates[wiring.flat.models[k]], wiring.passed[wiring.passed_of[k]])
            for k in leaves
        ]
        return Recipe(tuple(members), links, methods[method_of[leaves[0]]], removable)

    lanes = Lanes([], [])
    if len(wiring.links.origins) and not needs_one_form:
        lanes = find_lanes(wiring, heads, sorts, methods, compiled, removable)
    is_fused = np.isin(heads, heads[wiring.leaf_of[wiring.links.origins]])
    alone = np.flatnonzero(~is_fused)
    alone = alone[np.argsort(sorts[alone], kind="stable")]
    groups = np.split(alone, np.flatnonzero(np.diff(sorts[alone])) + 1)
    found = [(recipe([group[0]], ()), group[:, None]) for group in groups if len(group)]

    for _, _, leaves in lanes.templates:
        is_fused[leaves] = False
    alike = _fused(wiring, is_fused, heads, sorts)
    return found + [(recipe(rows[0], joins), np.array(rows)) for joins, rows in alike], lanes


def _fused(
    wiring: Wiring, is_fused: NDArray[np.bool_], heads: Indices, sorts: Indices
) -> list[tuple[tuple[Link, ...], list[list[int]]]]:
    """The links of each shape of group, and the leaves of each group that has that shape."""
    members: dict[int, dict[int, int]] = {}
    for leaf in np.flatnonzero(is_fused).tolist():
        numbers = members.setdefault(heads[leaf], {})
        numbers[leaf] = len(numbers)
    links: dict[int, list[Link]] = {}
    fused = wiring.links.taken(is_fused[wiring.leaf_of[wiring.links.origins]])
    columns = fused.origins, fused.targets, fused.weights
    for origin, target, weight in zip(*(each.tolist() for each in columns), strict=True):
        sender, receiver = wiring.leaf_of[origin], wiring.leaf_of[target]
        numbers = members[heads[sender]]
        receiving = numbers[receiver], wiring.contact_name(target)
        link = Link(*receiving, numbers[sender], wiring.contact_name(origin), weight)
        links.setdefault(heads[sender], []).append(link)
    alike: dict[tuple[Hashable, tuple[Link, ...]], list[list[int]]] = {}
    for head, numbers in members.items():
        shape = tuple(sorts[list(numbers)]), tuple(sorted(links[head]))
        alike.setdefault(shape, []).append(list(numbers))
    return [(joins, rows) for (_, joins), rows in alike.items()]


def _shared_methods(wiring: Wiring, heads: Indices, methods: list[Method], own: Indices) -> Indices:
    """A method that is named for one leaf holds for all that are linked to it. "auto" is 0."""
    named = np.zeros(len(heads), np.int64)
    np.maximum.at(named, heads, own)
    for leaf in np.flatnonzero((own > 0) & (own != named[heads])).tolist():
        raise ModelError(
            f"continuous links join {wiring.flat.level.leaf_path(leaf)!r} to others, so they share "
            f"one method, not {[methods[own[leaf]], methods[named[heads[leaf]]]]}."
        )
    return named[heads]
