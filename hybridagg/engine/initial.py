"""The cells at the start of a run: defaults, then the schemes' overrides, then the run's own."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError
from ..model.values import are_allowed, check_assumptions
from ..program.overrides import FormulaCode, lower_overrides
from ..program.program import Program
from ..structure.levels import Indices, Words
from ..structure.overrides import Override, read_overrides, takes_no_value
from .compiled.memory import side_memory
from .core import batches
from .core.batches import Samples
from .core.faults import Fault
from .core.records import Aggregate, World
from .interpreted import namespace
from .recording import Flags, Matrix, Vector
from .sensitivities import seed_derivatives
from .settings import Settings

Scalar = TypeVar("Scalar", bound=np.generic)
MANY = 256
"""So many values of one formula are computed by machine code, if the runs are."""
_ANY_KEY = np.zeros(1, np.uint64)
Given = dict[str, list[Matrix | float]]
"""By path of `parameters` or `initial`: for each of its steps the values, by run if they vary."""


class Step(NamedTuple):
    """An override, and the places in a row where it wins."""

    override: Override
    wins: Flags
    places: Indices | slice
    assumptions: Mapping[str, bool]
    code: FormulaCode | None


class Starts:
    """Makes rows that hold the schemes' parameters, and then the cells kind by kind.

    What no run changes is worked out once, in `base`. The paths of the settings can be given other
    values for each run, and the formulas that read those, or that draw, are computed anew.
    """

    def __init__(self, program: Program, settings: Settings, is_native: bool = False) -> None:
        self.program, self.settings, self.is_native = program, settings, is_native
        level, kinds = program.catalog.level, [*zip(program.kinds, program.instances, strict=True)]
        tiles = [np.tile(kind.defaults, len(rows)) for kind, rows in kinds]
        self.base = np.concatenate([np.full(level.n_shared, np.nan), *tiles])
        self.bounds = [*itertools.accumulate(map(len, tiles), initial=level.n_shared)]
        self._shapes = [(len(rows), len(kind.defaults)) for kind, rows in kinds]
        sizes = (len(rows) * len(kind.form.events) for kind, rows in kinds)
        self.events = [*itertools.accumulate(sizes, initial=0)]
        """Like `bounds`, for a row with a number for each event."""
        self.given: dict[str, list[Step]] = {}
        self.computed: list[Step] = []
        self.is_set, self._varies, self._is_random = np.zeros((3, len(self.base)), bool)
        given = read_overrides(level, settings.parameters, settings.initial, may_draw=True)
        given, codes = lower_overrides(given)
        self.draws = {each.path for each in given if each.formula}
        """The paths of the settings that are given draws."""
        codes |= program.formulas
        # Schemes' parameters go first, since formulas read them.
        for each in sorted([*given, *program.overrides], key=lambda x: x.assumptions is None):
            self._add(each, codes[each.formula] if each.formula else None)
        self._is_seeded = not settings.wrt

    def _add(self, each: Override, code: FormulaCode | None) -> None:
        places, assumptions = self._locate(each)
        wins = ~self.is_set[places]
        places = places[wins]
        self.is_set[places] = True
        compact = slice(places[0], places[0] + 1) if len(places) == 1 else places
        step = Step(each, wins, compact, assumptions, code)
        if each.formula is None:
            check_assumptions(each.name, assumptions, each.values[wins])
            self.base[places], self._varies[places] = each.values[wins], bool(each.path)
            if each.path:
                self.given.setdefault(each.path, []).append(step)
            return
        symbols, used = each.formula.siblings.parameters, each.formula.expr.free_symbols
        reads = np.add.outer(each.bases[wins], [k for k, x in enumerate(symbols) if x in used])
        is_random = each.formula.is_random or self._is_random[reads.astype(int)].any()
        if len(places) and not is_random:
            for cause in self._compute(step, self.base[None], _ANY_KEY).values():
                raise ModelError(cause)
        if len(places) and (is_random or self._varies[reads.astype(int)].any()):
            self._varies[places], self._is_random[places] = True, is_random
            self.computed.append(step)

    def _locate(self, each: Override) -> tuple[Indices, Mapping[str, bool]]:
        if each.assumptions is not None:
            return each.targets, each.assumptions
        catalog, places = self.program.catalog, np.zeros(len(each.targets), np.int64)
        assumptions: Mapping[str, bool] = {}
        for layout, leaves in catalog.by_layout(each.targets):
            slot = (layout.settable() | layout.borrowed).get(each.name)
            if slot is None:
                raise takes_no_value(each.name)
            places[each.targets.searchsorted(leaves)] = self.place(layout.kind, leaves, slot)
            assumptions = layout.assumptions.get(each.name, {})
        return places, assumptions

    def place(self, kind: int, leaves: Indices, slot: int) -> Indices:
        """In a row, of one cell of these leaves."""
        return self.bounds[kind] + self.program.catalog.rows(leaves) * self._shapes[kind][1] + slot

    @functools.cached_property
    def places(self) -> Indices:
        """As `Runs.places`."""
        catalog, columns = self.program.catalog, []
        counts = np.array([count for count, _ in self._shapes])
        for bounds in (self.bounds, self.events):
            widths = (np.diff(bounds) // np.maximum(counts, 1))[catalog.kind_of]
            first = np.array(bounds)[catalog.kind_of] + catalog.row_of * widths
            columns += [first, first + widths]
        return np.column_stack(columns)

    def by_kind(self, rows: NDArray[Scalar]) -> list[NDArray[Scalar]]:
        """Views of the cells, whose last two axes are the instance and the cell."""
        return [
            rows[..., self.bounds[k] : self.bounds[k + 1]].reshape(rows.shape[:-1] + shape)
            for k, shape in enumerate(self._shapes)
        ]

    def read(self, path: str, value: object) -> list[Matrix | float]:
        """Another value for one of the paths, checked."""
        steps = self.given[path]
        if isinstance(value, float | int) and math.isfinite(value) and not path.endswith("mode"):
            for step in steps:
                if step.assumptions:
                    check_assumptions(step.override.name, step.assumptions, value)
            return [value] * len(steps)
        tables = (
            ({path: value}, None) if path in self.settings.parameters else (None, {path: value})
        )
        found = read_overrides(self.program.catalog.level, *tables)
        values = [each.values[step.wins] for each, step in zip(found, steps, strict=True)]
        for step, each in zip(steps, values, strict=True):
            check_assumptions(step.override.name, step.assumptions, each)
        return list(values)

    def read_all(self, path: str, values: NDArray[np.generic]) -> list[tuple[Matrix, Indices]]:
        """Many values for it. For each step: a table, and the row there of each value."""
        if values.dtype != object and np.isfinite(values).all() and not path.endswith("mode"):
            for step in self.given[path]:
                check_assumptions(step.override.name, step.assumptions, values.astype(float))
            return [(values[:, None].astype(float), np.arange(len(values)))] * len(self.given[path])
        listed = values.tolist()
        keys = [each if isinstance(each, str) else id(each) for each in listed]
        distinct = dict(zip(keys, listed, strict=True))
        numbers = {key: number for number, key in enumerate(distinct)}
        rows = np.array([numbers[key] for key in keys])
        by_step = zip(*(self.read(path, each) for each in distinct.values()), strict=True)
        tables = [np.array(np.broadcast_arrays(*each), float) for each in by_step]
        return [(table.reshape(len(table), -1), rows) for table in tables]

    def rows(self, keys: Words, given: Given) -> tuple[Matrix, dict[int, str]]:
        """One for each key of a run; and by row, why a run cannot start."""
        rows = self.base[None].repeat(len(keys), axis=0)
        for path, values in given.items():
            for step, each in zip(self.given[path], values, strict=True):
                rows[:, step.places] = each
        faults: dict[int, str] = {}
        for step in self.computed:
            faults = self._compute(step, rows, keys) | faults
        return rows, faults

    def row(self, settings: Settings, given: Given) -> Vector:
        """Of a single run, with the seeds of its derivatives."""
        keys = np.array([settings.key], np.uint64) if self.computed else _ANY_KEY
        rows, faults = self.rows(keys, given)
        for cause in faults.values():
            raise ModelError(cause)
        row = rows[0]
        if not self._is_seeded:
            is_random = self.program.is_random or bool(self.draws)
            shared = row[: self.bounds[0]]
            seed_derivatives(self.program, settings, shared, self.by_kind(row), is_random)
            if all(x.override.formula and x.override.formula.expr.is_Symbol for x in self.computed):
                self.base, self._is_seeded = row.copy(), True  # no value can change them
        return row

    def _compute(self, step: Step, rows: Matrix, keys: Words) -> dict[int, str]:
        each, formula = step.override, step.override.formula
        assert formula and step.code
        bases, symbols = each.bases[step.wins], formula.siblings.parameters
        if formula.expr in symbols:
            values = rows[:, bases + list(symbols).index(formula.expr)]
        elif formula.is_random:
            streams = keys[:, None] ^ each.keys[step.wins]
            values = self._sample(step.code, len(symbols), rows, bases, streams)
        else:
            bases, base_of = np.unique(bases, return_inverse=True)
            streams = np.zeros((len(rows), len(bases)), np.uint64)
            values = self._sample(step.code, len(symbols), rows, bases, streams)[:, base_of]
        rows[:, step.places] = values
        faults = {}
        for row in np.flatnonzero(~are_allowed(step.assumptions, values).all(axis=1)).tolist():
            try:
                if not np.isfinite(values[row]).all():
                    raise ModelError(
                        f"the formula given to {each.name!r} has no finite value. "
                        "Check the parameters that it uses."
                    )
                check_assumptions(each.name, step.assumptions, values[row])
            except ModelError as error:
                faults[row] = str(error)
        return faults

    def _sample(
        self, code: FormulaCode, width: int, rows: Matrix, bases: Indices, streams: Words
    ) -> Matrix:
        """By row and base. A value that cannot be computed is NaN."""
        memory = side_memory(self.is_native and streams.size >= MANY and not code.callables)
        values = np.full(streams.shape, np.nan)
        firsts = np.add.outer(np.arange(len(rows)) * rows.shape[1], bases)
        arrays = {"keys": streams, "bases": firsts, "starts": rows, "values": values}
        own = {"z": memory.vector(np.zeros(width + 1)), "streams": memory.vector([0], np.uint64)}
        a = memory.record(Aggregate, **own)
        fields = {name: memory.share(array) for name, array in arrays.items()}
        samples = memory.view(Samples, memory.record(Samples, a=a, width=width, **fields))
        if code.callables:
            memory.bind(samples, {"store": namespace.load_with_python(*code)["store"]})
        else:
            memory.bind(samples, namespace.routines(code.source, ("store",)))
        world, sample = memory.view(World, memory.record(World)), memory.routine(batches.sample)
        while samples.done < values.size:
            try:
                memory.call(sample, world, samples, values.size)
            except (ArithmeticError, ValueError, Fault):
                continue
        return values
