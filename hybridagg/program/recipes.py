"""Sorts the leaves of a model into kinds, so that code is generated once for each."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import ModelError
from ..structure.levels import Indices
from ..structure.wiring import Wiring
from .lanes.choice import Lanes, find_lanes
from .methods import assign_methods
from .passes.links import Link
from .passes.lowering import Recipe


def find_recipes(
    wiring: Wiring, method: Any, compiled: bool, needs_one_form: bool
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
        return Recipe(tuple(members), links, methods[method_of[leaves[0]]])

    lanes = Lanes([], [])
    if len(wiring.links.origins) and not needs_one_form:
        lanes = find_lanes(wiring, heads, sorts, methods, compiled)
    is_fused = np.isin(heads, heads[wiring.leaf_of[wiring.links.origins]])
    alone = np.flatnonzero(~is_fused)
    alone = alone[np.argsort(sorts[alone], kind="stable")]
    groups = np.split(alone, np.flatnonzero(np.diff(sorts[alone])) + 1)
    found = [(recipe([group[0]], ()), group[:, None]) for group in groups if len(group)]

    for _, _, leaves in lanes.templates:
        is_fused[leaves] = False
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
        link = Link(
            numbers[receiver],
            wiring.contact_name(target),
            numbers[sender],
            wiring.contact_name(origin),
            weight,
        )
        links.setdefault(heads[sender], []).append(link)
    alike: dict[Any, list[list[int]]] = {}
    for head, numbers in members.items():
        alike.setdefault((tuple(sorts[list(numbers)]), tuple(sorted(links[head]))), []).append(
            list(numbers)
        )
    found += [(recipe(rows[0], joins), np.array(rows)) for (_, joins), rows in alike.items()]
    return found, lanes


def _shared_methods(wiring: Wiring, heads: Indices, methods: list[Any], own: Indices) -> Indices:
    """A method that is named for one leaf holds for all that are linked to it. "auto" is 0."""
    named = np.zeros(len(heads), np.int64)
    np.maximum.at(named, heads, own)
    for leaf in np.flatnonzero((own > 0) & (own != named[heads])).tolist():
        raise ModelError(
            f"continuous links join {wiring.flat.level.leaf_path(leaf)!r} to others, so they share "
            f"one method, not {[methods[own[leaf]], methods[named[heads[leaf]]]]}."
        )
    return named[heads]
