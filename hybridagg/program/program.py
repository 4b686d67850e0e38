"""A whole model, lowered: its kinds, the data of their instances, and the channels."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError, unknown
from ..model.aggregate import Aggregate
from ..model.events import On
from ..model.scheme import Scheme
from ..model.values import as_numbers, check_assumptions
from .catalog import Catalog, Shape, Sheet
from .channels import build_channels
from .flatten import Flat, Flattener, name_hash, stir
from .kind import Kind
from .levels import Indices
from .lowering import lower
from .methods import assign_methods
from .routes import trace_routes

Matrix = NDArray[np.float64]

_lowered: weakref.WeakKeyDictionary[Any, dict[Any, tuple[Any, Program]]] = (
    weakref.WeakKeyDictionary()
)


def program_for(model: Aggregate | Scheme, method: Any, compiled: bool) -> Program:
    """The program of `model`, made once for as long as nothing is added to it."""
    if not isinstance(model, Aggregate | Scheme):
        raise ModelError(f"the model must be an Aggregate or a Scheme, not {model!r}.")
    models = model.models() if isinstance(model, Scheme) else [model]
    revisions = tuple(each.revision for each in models)
    key = (repr(method), id(method) * isinstance(method, type), compiled)
    known = _lowered.setdefault(model, {})
    if key not in known or known[key][0] != revisions:
        known[key] = revisions, Program(model, method, compiled)
    return known[key][1]


class Program:
    """Runs only read it, so they share it."""

    def __init__(self, model: Aggregate | Scheme, method: Any, compiled: bool) -> None:
        flattener = Flattener()
        flat = flattener.flatten(model)
        if flat.level.n_leaves == 0:
            raise ModelError(f"scheme {model.name!r} holds no aggregate. Add one.")
        methods, method_of = assign_methods(flat.level, method)
        variants, sheet_of = np.unique(flat.models * len(methods) + method_of, return_inverse=True)
        self.compiled = compiled
        self.kinds: list[Kind] = []
        sheets = []
        for variant in variants.tolist():
            aggregate = flattener.aggregates[variant // len(methods)]
            self.kinds.append(Kind(lower(aggregate), methods[variant % len(methods)], compiled))
            sheets.append(_sheet(aggregate, self.kinds[-1], len(sheets)))

        self.instances = [np.flatnonzero(sheet_of == n) for n in range(len(self.kinds))]
        row_of = np.zeros(len(sheet_of), np.int64)
        for instances in self.instances:
            row_of[instances] = np.arange(len(instances))
        self.streams = [
            stir(
                np.add.outer(
                    flat.keys[instances], np.array([*map(name_hash, kind.form.streams)], np.uint64)
                )
            )
            for kind, instances in zip(self.kinds, self.instances, strict=True)
        ]

        n_outputs = np.array([kind.form.n_outputs for kind in self.kinds])[sheet_of]
        n_inputs = np.array([len(each.inputs) for each in flattener.aggregates])[flat.models]
        self.first_ports = np.cumsum(n_outputs) - n_outputs
        leaves, outputs = _enumerate(n_outputs)
        senders = np.concatenate([flat.first_ports[leaves] + outputs, flat.level.entries()])
        is_origin = np.zeros(flat.level.n_ports, bool)
        is_origin[senders] = True
        self.catalog = Catalog(
            level=flat.level,
            sheets=sheets,
            sheet_of=sheet_of,
            aggregate_of=np.arange(len(sheet_of)),
            kind_of=sheet_of,
            row_of=row_of,
            shapes=[Shape(len(k.form.rates), k.cells.n_traced, k.terms) for k in self.kinds],
            sockets=flattener.sockets,
            socket_of=flat.sockets,
            senders=senders,
            routes=trace_routes(flat, is_origin),
        )
        receiver_of, input_of = np.full((2, flat.level.n_ports), -1)
        leaves, inputs = _enumerate(n_inputs)
        ports = flat.first_ports[leaves] + n_outputs[leaves] + inputs
        receiver_of[ports], input_of[ports] = leaves, inputs
        self.channels = build_channels(self.catalog, receiver_of, input_of)
        self.width = max((len(socket.fields or " ") for socket in flattener.sockets), default=1)
        self._cells = self._initial_cells(flat)

    @property
    def callables(self) -> list[list[Any]]:
        return [kind.callables for kind in self.kinds]

    def __deepcopy__(self, memo: dict[int, Any]) -> Program:
        return self

    def _initial_cells(self, flat: Flat) -> list[Matrix]:
        cells = [
            np.tile(kind.defaults, (len(instances), 1))
            for kind, instances in zip(self.kinds, self.instances, strict=True)
        ]
        for leaves, name, values in flat.overrides:
            self._assign(cells, leaves, name, values)
        return cells

    def cells(self, parameters: Mapping[str, Any], initial: Mapping[str, Any]) -> list[Matrix]:
        """For each kind, the cells of its instances, with a run's own values put in."""
        cells = [matrix.copy() for matrix in self._cells]
        for what, given in (("parameter", parameters), ("state", initial)):
            for path, value in given.items():
                selections, _ = self.catalog.select(path, what)
                leaves = self.catalog.level.locate(path).leaves
                for sheet, name, _ in selections[:1]:
                    numbered = (
                        _mode_number(sheet, value) if name == "mode" and sheet.modes else value
                    )
                    self._assign(cells, leaves, name, as_numbers(numbered, len(leaves), repr(path)))
        return cells

    def _assign(self, cells: list[Matrix], leaves: Indices, name: str, values: Matrix) -> None:
        for sheet, some in self.catalog.by_sheet(leaves):
            slots = sheet.states | sheet.parameters
            if name not in slots:
                raise ModelError(
                    f"{name!r} is neither a parameter nor a state, so it takes no value."
                )
            chosen = values[np.searchsorted(leaves, some)]
            check_assumptions(name, sheet.assumptions.get(name, {}), chosen)
            cells[sheet.kind][self.catalog.rows(some), slots[name]] = chosen


def _mode_number(sheet: Sheet, mode: Any) -> int:
    if mode not in sheet.modes:
        raise unknown("mode", mode, sheet.modes, "the aggregate")
    return sheet.modes.index(mode)


def _enumerate(counts: Indices) -> tuple[Indices, Indices]:
    """(i, j) for every j below counts[i]."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def _sheet(aggregate: Aggregate, kind: Kind, number: int) -> Sheet:
    slots = kind.cells.slots
    states = [*aggregate.states, *([aggregate.mode] if aggregate.mode_names else [])]
    events = {name: n for n, name in enumerate(kind.form.events)}
    return Sheet(
        kind=number,
        states={state.name: slots[state] for state in states},
        parameters={parameter.name: slots[parameter] for parameter in aggregate.parameters},
        assumptions=aggregate.assumptions,
        definitions={name: kind.cells.value(expr) for name, expr in aggregate.definitions.items()},
        modes=aggregate.mode_names,
        events=events,
        own_events=[
            events[e.name] for e in aggregate.events.values() if not isinstance(e.trigger, On)
        ],
    )
