"""Sorts the leaves of a model into kinds, so that code is generated once for each."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import ModelError
from ..structure.levels import Indices
from ..structure.wiring import Wiring
from .methods import assign_methods
from .passes.links import Link
from .passes.lowering import Recipe


def find_recipes(wiring: Wiring, method: Any) -> list[tuple[Recipe, Indices]]:
    """Each recipe, with a row of leaves for each of its instances."""
    methods, method_of = assign_methods(wiring.flat.level, method)
    sorts = (wiring.flat.models * len(wiring.passed) + wiring.passed_of) * len(methods) + method_of

    def recipe(leaves: list[int], links: tuple[Link, ...]) -> Recipe:
        chosen = [methods[number] for number in np.unique(method_of[leaves])]
        named = [each for each in chosen if each != "auto"]
        if len(named) > 1:
            path = wiring.flat.level.leaf_path(leaves[0])
            raise ModelError(
                f"continuous links join {path!r} to others, so they share one method, not {named}."
            )
        members = [
            (wiring.aggregates[wiring.flat.models[k]], wiring.passed[wiring.passed_of[k]])
            for k in leaves
        ]
        return Recipe(tuple(members), links, (named or chosen)[0])

    heads = wiring.components()
    is_fused = np.isin(heads, heads[wiring.leaf_of[wiring.links.origins]])
    alone = np.flatnonzero(~is_fused)
    alone = alone[np.argsort(sorts[alone], kind="stable")]
    groups = np.split(alone, np.flatnonzero(np.diff(sorts[alone])) + 1)
    found = [(recipe([group[0]], ()), group[:, None]) for group in groups if len(group)]

    members: dict[int, dict[int, int]] = {}
    for leaf in np.flatnonzero(is_fused).tolist():
        numbers = members.setdefault(heads[leaf], {})
        numbers[leaf] = len(numbers)
    links: dict[int, list[Link]] = {}
    columns = wiring.links.origins, wiring.links.targets, wiring.links.weights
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
    return found + [(recipe(rows[0], joins), np.array(rows)) for (_, joins), rows in alike.items()]
