"""A kind: the code that all instances of an aggregate share, for one choice of method."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..conventions import EXACT, TAYLOR
from ..model.symbols import CONSTANT, roles_in
from .codegen.events import EventSource
from .codegen.legend import legend
from .codegen.motion import Motions
from .codegen.series import write_series
from .codegen.stages import StageCode
from .codegen.tables import Tables
from .codegen.tape import Tape
from .codegen.writer import Writer
from .form.cells import Cells, Regime, regimes
from .form.conditions import Conditions
from .form.flows import Method, RegimeFlow
from .form.form import Form
from .form.relevance import Relevance
from .methods import solver_name

TINY = 3
"""With no more flowing states, our implicit method is quicker than SciPy's even in CPython."""
LONG_SERIES = 8000
"""Operations. A longer series is slow to make, and a stiff flow may never need it."""


class KindCode:
    """Generates the source of a form, which it then owns. `method` is as `simulate` takes it."""

    def __init__(self, form: Form, method: Method, compiled: bool) -> None:
        self.form, self.method = form, method
        self.conditions = Conditions(form)
        self.cells = cells = Cells(form, self.conditions.leaves)
        self.regimes = regimes(cells, list(self.conditions.guards))
        self.flows = [
            RegimeFlow(cells, self.conditions, each, method, compiled) for each in self.regimes
        ]
        self.collocates = (
            method == "auto"
            and all(flow.is_smooth for flow in self.flows)
            and any(flow.method != EXACT for flow in self.flows)
            and 0 < len(form.rates) <= (math.inf if compiled else TINY)
        )
        """Whether our own implicit method takes a stiff flow. Otherwise SciPy's Radau does."""
        sizes = [flow.series_size for flow in self.flows if flow.method == TAYLOR]
        self.defers = self.collocates and max(sizes, default=0) > LONG_SERIES
        straight = [[*map(flow.is_affine, flow.residuals)] for flow in self.flows]
        self.curved = [not all(regimes) for regimes in zip(*straight, strict=True)]
        """By guard."""
        self.terms = int(max(flow.degree for flow in self.flows)) + 1
        self.first_late = sum(not rule.late for rule in form.rules)
        initial = form.parameters | form.states
        self.defaults = np.array(
            [float(initial[v]) if initial[v].is_number else np.nan for v in cells.variables]
        )
        """The initial cells. NaN asks the generated code to compute one."""
        self.tables = Tables(form.constants)
        events, out = (
            EventSource(self.tables, cells, self.conditions, self.regimes),
            self.tables.out,
        )
        events.write()
        self.event_lines, self.defers_motions = len(out.lines), events.motions.are_deferred
        self.tape = Tape()
        self._write_flow(out)
        self.source, self.series_lines = out.source(), len(out.lines) - self.event_lines
        self.memories: list[dict[str, Callable[[], object]]] = []
        """By member, the factory of each memory."""
        self.loaded: dict[str | int, Any] = {}
        """The engine keeps the functions for SciPy here, once it has needed them."""

    def _write_flow(self, out: Writer) -> None:
        if self.defers:
            with out.function("expand(world, a, _)", "Is replaced by the next of this name."):
                out.line("return SOLVER")
        else:
            write_series(out, self.flows, self.terms, self.tape)

    @functools.cached_property
    def series(self) -> tuple[str, Tape]:
        """The source of `expand` and its tape, if the kind `defers` them."""
        write_series(out := Writer(), self.flows, self.terms, tape := Tape())
        return out.source(), tape

    @functools.cached_property
    def by_slope(self) -> tuple[str, Tables]:
        """The source of this routine and longer tables, if the kind `defers_motions`."""
        return self._motions("by_slope", self.tables)

    @functools.cached_property
    def by_bend(self) -> tuple[str, Tables]:
        return self._motions("by_bend", self.by_slope[1])

    def _motions(self, name: str, shorter: Tables) -> tuple[str, Tables]:
        tables, guards = Tables(shorter.constants, shorter.words), self.conditions.guards.values()
        Motions(tables, self.cells, self.regimes, [*guards]).write_deferred(name)
        return tables.out.source(), tables

    def sources(self) -> list[str]:
        """For a reader: the legend, the source, and what is deferred."""
        later = [self.series] if self.defers else []
        motions = [self.by_slope, self.by_bend] if self.defers_motions else []
        texts = [source for source, _ in (*later, *motions)]
        return [legend(self.cells, self.conditions), self.source, *texts]

    @functools.cached_property
    def stages(self) -> StageCode:
        """For the implicit method and its test, once a run has needed them."""
        whole, *others = self.flows
        if others:
            whole = RegimeFlow(
                self.cells, self.conditions, Regime(True, {}), "auto", compiled=False
            )
        return StageCode(whole, self.flows, self.terms)

    @functools.cached_property
    def relevance(self) -> Relevance:
        return Relevance(self.cells)

    @functools.cached_property
    def stores_times(self) -> bool:
        """Whether a guard compares `ha.t` with a state, as a server does."""
        return any(roles_in(residual) - CONSTANT > {"time"} for residual in self.conditions.guards)

    @property
    def callables(self) -> list[Callable[..., float]]:
        return list(self.cells.callables.values())

    @property
    def arities(self) -> list[int]:
        return [arity for _, arity in self.cells.callables]

    @property
    def method_name(self) -> str:
        """The most general method that any of its regimes starts with."""
        method = max(flow.method for flow in self.flows)
        if method == TAYLOR or self.method == "taylor":
            return "taylor"
        return "exact" if method == EXACT else solver_name(self.method)
