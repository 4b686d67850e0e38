"""From aggregates to a `Form`: the rewrites, in their order."""

from __future__ import annotations

from typing import NamedTuple

from ...model.aggregate import Aggregate
from ...model.relays import Relay
from ...model.symbols import ModelSymbol
from ..form.conditions import in_normal_form
from ..form.flows import Method
from ..form.form import Form
from ..form.parts import Parts
from .births import check_parameters
from .counting import tidy_counts
from .ends import Ends
from .events import Events
from .flat_zeros import steepen_zeros
from .flows import declare_flows
from .lags import Lags
from .levels import track_levels
from .links import Link, resolve_links
from .measures import add_measures, measured
from .member import Participant
from .noise import Noise
from .poles import track_poles
from .queues import mirror_fronts
from .readings import snap_readings
from .relays import date_ahead
from .schedule import order_rules
from .sensitivities import Differentiation, add_sensitivities
from .sliding import add_sliding
from .smoothing import read_selectors_as_written, smooth_flows_and_guards
from .switches import Switches
from .touches import without_idle_touches


class Recipe(NamedTuple):
    """What makes a kind. Each member is an aggregate, with the fields that it passes on."""

    members: tuple[tuple[Aggregate, tuple[str, ...]], ...]
    links: tuple[Link, ...]
    method: Method
    removable: Parts = frozenset()
    """Formulas that the values of a run make 0 / 0."""


def lower(
    recipe: Recipe, paths: list[str], differentiation: Differentiation, ends: Ends | None = None
) -> tuple[Form, list[Participant]]:
    """Each step is a pass. `paths` are those of one instance of the members, for messages.

    With `ends`, the one member becomes a template.
    """
    form = Form()
    members = [
        Participant(
            form, each.prompt() if isinstance(each, Relay) else each, k, passed, recipe.removable
        )
        for k, (each, passed) in enumerate(recipe.members)
    ]
    lags = Lags(form, members)
    resolve_links(recipe.links, members, paths)
    if ends:
        ends.open(members[0])
    for member in members:
        member.declare_cells()
        check_parameters(member)
        declare_flows(member, may_share=not differentiation.directions)
    events = [Events(member) for member in members]  # with timers, hazards, queues and scripts
    for rule in form.rules:
        rule.urgent = without_idle_touches(form, in_normal_form(rule.urgent))
    tidy_counts(form, members)
    steepen_zeros(form)
    switches = Switches(form, [each for member in members for each in measured(member)])
    noise = Noise(form, switches) if form.noise else None
    smooth_flows_and_guards(form, switches)
    snap_readings(form)
    if ends:
        ends.show(switches)
    for member in members:
        add_measures(member, switches, noise)
    lags.watch(switches, noise.states if noise else set())
    surfaces = switches.surfaces
    surfaces.finish()
    add_sliding(form, surfaces)
    ends_of_steps = noise.finish(members) if noise else []
    read_selectors_as_written(form, members, surfaces)
    surfaces.settle_leaps_first()
    form.rules[:0] = ends_of_steps
    for each in events:
        mirror_fronts(each.member, each.rules)
    if ends:
        ends.heed(switches)
    if not differentiation.directions:  # its cells would hide what they depend on
        track_poles(form, ends.cells if ends else set())
    lags.finish()
    add_sensitivities(form, members, list(surfaces.all.values()), differentiation)
    if not (ends or noise):
        track_levels(form, members)
    date_ahead(members[0], differentiation)
    _join_jumps(form)
    order_rules(form)
    return form, members


def _join_jumps(form: Form) -> None:
    """Add to each jump the assignments that go with a change of the cells that it writes."""
    joint: dict[ModelSymbol, list[int]] = {}
    for k, (cells, _) in enumerate(form.joint_jumps):
        for cell in cells:
            joint.setdefault(cell, []).append(k)
    for rule in form.rules:
        for k in sorted({k for cell in rule.writes for k in joint.get(cell, ())}):
            rule.jump = form.joint_jumps[k][1] | rule.jump
