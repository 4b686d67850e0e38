"""A whole model, lowered: its kinds, their instances, and the channels between them."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from ..errors import ModelError
from ..garbage import uncollected
from ..model.aggregate import Aggregate
from ..model.events import On
from ..model.scheme import Scheme
from ..model.symbols import borrowed_name
from ..structure.arrays import enumerated
from ..structure.levels import Indices, name_hash, stir
from ..structure.wiring import Wiring, wire
from .algebra.graph import Value
from .catalog import Catalog, Layout, Shape
from .channels import build_channels
from .form.parts import Parts
from .kind import KindCode
from .methods import Methods
from .overrides import lower_overrides
from .paces import paces
from .passes.lowering import lower
from .passes.member import Participant
from .passes.precision import Suspect
from .passes.sensitivities import Differentiation, not_smooth
from .populations import CARRIED, for_prototypes, plan_populations
from .recipes import find_recipes

_lowered = weakref.WeakKeyDictionary[object, dict[Hashable, tuple[Hashable, "Program"]]]()
"""By model and by what else shapes a program: the model's revisions then, and that program."""


def program_for(
    model: Aggregate | Scheme,
    method: Methods,
    compiled: bool | str,
    wrt: tuple[str, ...] = (),
    removable: Parts = frozenset(),
) -> Program:
    """The program of `model`, made once for as long as nothing is added to it."""
    if not isinstance(model, Aggregate | Scheme):
        raise ModelError(f"the model must be an Aggregate or a Scheme, not {model!r}.")
    compiled = compiled is True  # "auto" changes no method
    named: Hashable = method
    if not isinstance(method, str):
        given = method.items() if isinstance(method, Mapping) else [("", method)]
        named = tuple((path, x if isinstance(x, type) else repr(x)) for path, x in given)
    key, revisions = (named, compiled, wrt, removable), revisions_of(model)
    known = _lowered.setdefault(model, {})
    if key not in known or known[key][0] != revisions:
        known[key] = revisions, Program(model, method, compiled, wrt, removable)
    return known[key][1]


def revisions_of(model: Aggregate | Scheme) -> tuple[int, ...]:
    if isinstance(model, Scheme):
        return tuple(each.revision for each in model.models())
    return (model.revision,)


class Program:
    """Runs share it, and change only `work`, which counts what they have all done, and `spares`."""

    @uncollected()
    def __init__(
        self,
        model: Aggregate | Scheme,
        method: Methods,
        compiled: bool,
        wrt: tuple[str, ...],
        removable: Parts,
    ) -> None:
        wiring = wire(model)
        flat = wiring.flat
        self.compiled, self.keys = compiled, flat.keys
        self.overrides, self.formulas = lower_overrides(for_prototypes(wiring))
        if wrt and flat.level.populations:
            raise not_smooth(flat.level.name, "has a population")
        width = max((len(socket.fields.carried()) for socket in wiring.sockets), default=1)
        names = {flat.level.locate(path).last or "" for path in wrt}
        names |= {each.name for each in self.overrides if each.formula is not None}
        differentiation = Differentiation(len(wrt), frozenset(names), width)
        self.work = 0
        self.spares: dict[Hashable, list[Any]] = {}
        """Where the engine keeps the worlds of runs that are over."""
        self.kinds: list[KindCode] = []
        self.layouts: list[list[Layout]] = []
        self.leaves: list[Indices] = []
        """By kind: a row for each instance, with the leaf of each of its members."""
        self.paces: list[tuple[int, str, Value]] = []
        """Of each event that fires at a steady pace: its kind, its name and that pace."""
        self.suspects: list[tuple[int, Suspect, list[int]]] = []
        """Each with its kind, and the slots of its parameters."""
        self.can_stop = any(x.stop for each in wiring.aggregates for x in each.events.values())
        recipes, (templates, self.groups) = find_recipes(
            wiring, method, compiled, bool(wrt), removable
        )
        made: list[tuple[KindCode, list[Participant], Indices]] = []
        for recipe, leaves in recipes:
            form, members = lower(
                recipe, [flat.level.leaf_path(leaf) for leaf in leaves[0].tolist()], differentiation
            )
            made.append((KindCode(form, recipe.method, compiled), members, leaves))
        made += [(kind, [member], leaves[:, None]) for kind, member, leaves in templates]
        for kind, members, leaves in made:
            self.layouts.append([_layout(member, kind, len(self.kinds)) for member in members])
            self.paces += [
                (len(self.kinds), event, kind.cells.value(pace.xreplace(member.own)))
                for member in members
                for event, pace in paces(member.aggregate)
            ]
            self.suspects += [
                (len(self.kinds), each, [kind.cells.slots[member.own[x]] for x in each.parameters])
                for member in members
                for each in member.limits.suspects
            ]
            self.kinds.append(kind)
            self.leaves.append(leaves)

        heads = np.sort(np.concatenate([leaves[:, 0] for leaves in self.leaves]))
        self.instances = [heads.searchsorted(leaves[:, 0]) for leaves in self.leaves]
        """By kind: the number of each instance among all the engine's aggregates."""
        self.catalog = self._catalog(wiring)
        self.channels = build_channels(self.catalog, wiring, differentiation)
        self.streams = [
            stir(
                flat.keys[leaves[:, [member for member, _ in kind.form.streams]]]
                + np.array([name_hash(name) for _, name in kind.form.streams], np.uint64)
            )
            for kind, leaves in zip(self.kinds, self.leaves, strict=True)
        ]
        self.width = max(differentiation.place(0, width), *(kind.form.width for kind in self.kinds))
        self.populations = plan_populations(wiring, self.catalog)
        if self.channels.routes:
            self.width = max(self.width, self.channels.widest) + CARRIED

    def _catalog(self, wiring: Wiring) -> Catalog:
        flat, size = wiring.flat, sum(map(len, self.instances))
        layout_of, aggregate_of = np.zeros((2, flat.level.n_leaves), np.int64)
        kind_of, row_of = np.zeros((2, size), np.int64)
        layouts: list[Layout] = []
        for number, (leaves, instances) in enumerate(zip(self.leaves, self.instances, strict=True)):
            layout_of[leaves] = len(layouts) + np.arange(leaves.shape[1])
            aggregate_of[leaves] = instances[:, None]
            kind_of[instances], row_of[instances] = number, np.arange(len(instances))
            layouts += self.layouts[number]
        n_ports = np.array([kind.form.n_outputs for kind in self.kinds])[kind_of]
        self.first_ports = np.cumsum(n_ports) - n_ports
        by_aggregate = np.argsort(aggregate_of, kind="stable")
        owners, outputs = enumerated(wiring.n_outputs[by_aggregate])
        return Catalog(
            level=flat.level,
            layouts=layouts,
            layout_of=layout_of,
            aggregate_of=aggregate_of,
            kind_of=kind_of,
            row_of=row_of,
            shapes=[Shape(len(k.form.rates), k.cells.n_traced, k.terms) for k in self.kinds],
            sockets=wiring.sockets,
            socket_of=wiring.socket_of,
            senders=np.concatenate(
                [flat.first_ports[by_aggregate[owners]] + outputs, flat.level.entries()]
            ),
            routes=wiring.routes,
        )

    @functools.cached_property
    def is_random(self) -> bool:
        """A script counts, since it may use its generator."""
        drawn = any(formula.is_random for formula in self.formulas)
        return drawn or any(kind.form.streams or kind.form.scripts for kind in self.kinds)

    @functools.cached_property
    def calls_python(self) -> bool:
        """Whether its machine code is sure to: for a user's function, or for SciPy's steps."""
        own = any(kind.callables or kind.form.scripts for kind in self.kinds)
        return own or any(kind.method_name not in ("exact", "taylor") for kind in self.kinds)

    @functools.cached_property
    def callables(self) -> list[list[Callable[..., float]]]:
        return [kind.callables for kind in self.kinds]

    def leaf(self, aggregate: int, member: int) -> int:
        return int(
            self.leaves[self.catalog.kind_of[aggregate]][self.catalog.row_of[aggregate], member]
        )

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"spares": {}}

    def __deepcopy__(self, memo: dict[int, object]) -> Program:
        return self


def _layout(member: Participant, kind: KindCode, number: int) -> Layout:
    aggregate, value = member.aggregate, kind.cells.value
    slots = {
        symbol: kind.cells.slots[own]
        for symbol, own in member.own.items()
        if own in kind.cells.slots
    }
    parameters = {symbol.name: slots.pop(symbol) for symbol in aggregate.parameters}
    borrowed = {borrowed_name(symbol): slots.pop(symbol) for symbol in aggregate.borrowed}
    aliases = {queue.name: queue.length.name for queue in aggregate.queues.values()}
    own_events = [
        name for name, event in aggregate.events.items() if not isinstance(event.trigger, On)
    ]
    kind.memories.append(aggregate.memories)
    return Layout(
        kind=number,
        first_input=member.first_input,
        states={symbol.name: slot for symbol, slot in slots.items()},
        parameters=parameters,
        borrowed=borrowed,
        aliases=aliases,
        components=aggregate.components,
        assumptions=aggregate.assumptions,
        definitions={
            name: value(expr) for name, expr in member.definitions.items() if "*" not in name
        },
        slopes={name: value(expr) for name, expr in member.definitions.items() if "*" in name},
        measures={name: value(expr) for name, expr in member.measures.items()},
        classes=member.classes,
        stats={name: str(each.stat) for name, each in aggregate.measures.items()},
        modes=aggregate.mode_names,
        events=member.events,
        own_events=[member.events[name] for name in own_events],
    )
