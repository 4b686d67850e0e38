"""Which groups of linked leaves run as lanes. The others are fused into one form each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...errors import ModelError
from ...structure.levels import Indices
from ...structure.wiring import Wiring
from ..form.flows import Method
from ..form.parts import Parts
from ..passes.levels import has_levels
from ..passes.member import Participant
from .groups import GroupPlan, plan_groups
from .sorts import Sorts
from .template import Template

FEWEST = 10
"""Like members. Fewer run faster fused, and are still quick to compile."""
MOST_FUSED = 40
"""Members, however unlike they are."""
MOST_SHAPES = 8
"""Each shape of a fused group has its own code, so small groups of more shapes are lanes too."""


class Lanes(NamedTuple):
    templates: list[tuple[Template, Participant, Indices]]
    """Each with its leaves."""
    groups: list[GroupPlan]


def find_lanes(
    wiring: Wiring,
    heads: Indices,
    labels: Indices,
    methods: list[Method],
    compiled: bool,
    removable: Parts,
) -> Lanes:
    """`heads` are each leaf's group, and `labels` are as `Sorts` takes them."""
    is_linked = np.isin(heads, heads[wiring.leaf_of[wiring.links.origins]])
    sizes, span = np.bincount(heads)[heads], labels.max() + 1
    variety = np.bincount(np.unique(heads * span + labels) // span)[heads]
    prototypes = np.intersect1d(np.flatnonzero(is_linked), wiring.leaf_of[wiring.crowd_ports])
    is_small = (
        is_linked
        & ~np.isin(heads, heads[prototypes])
        & (sizes - variety + 1 < FEWEST)
        & (sizes <= MOST_FUSED)
    )
    if _shapes(wiring, heads, is_small) <= MOST_SHAPES + len(np.unique(labels[is_small])):
        is_linked &= ~is_small
    if not is_linked.any():
        return Lanes([], [])
    sorts = Sorts(wiring, np.flatnonzero(is_linked), labels, methods, removable)
    for k, sort in enumerate(sorts.sorts):
        if sorts.needs_one_form(k):
            is_linked &= ~np.isin(heads, heads[sort.leaves])
        elif has_levels(sort.form):  # only one form can let them run dry
            may_fuse = (sizes <= MOST_FUSED) & ~np.isin(heads, heads[prototypes])
            is_linked &= ~(may_fuse & np.isin(heads, heads[sort.leaves]))
    for leaf in prototypes[~is_linked[prototypes]]:
        raise ModelError(
            f"the population {wiring.flat.level.leaf_path(leaf)!r} has continuous links, so no "
            "aggregate that they join can have noise, a delay, or a switch that could slide across "
            "a link. Send signals in place of the links, or give the switch modes."
        )
    leaves = [sort.leaves[is_linked[sort.leaves]] for sort in sorts.sorts]
    templates = {
        k: Template(sort.form, sort.ends, sort.method)
        for k, sort in enumerate(sorts.sorts)
        if len(leaves[k])
    }
    groups = plan_groups(sorts, templates, np.where(is_linked, heads, -1), compiled)
    return Lanes([(x, sorts.sorts[k].member, leaves[k]) for k, x in templates.items()], groups)


def _shapes(wiring: Wiring, heads: Indices, is_counted: np.ndarray) -> int:
    """About how many ways there are in which these groups are linked."""
    links = wiring.links.taken(is_counted[wiring.leaf_of[wiring.links.origins]])
    order, places = np.argsort(heads, kind="stable"), np.empty(len(heads))
    places[order] = np.arange(len(heads)) - heads[order].searchsorted(heads[order])
    senders, receivers = wiring.leaf_of[links.origins], wiring.leaf_of[links.targets]
    marks = np.sin(places[senders] + np.e * places[receivers] + np.pi * links.weights**2)
    return len(np.unique(np.bincount(heads[senders], marks)[heads[senders]].round(9)))
