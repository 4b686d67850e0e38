"""How large a quantity is before its terms cancel, which is what its error goes by."""

from __future__ import annotations

import math

import numpy as np
import sympy

from ..analytic.system import System
from ..model.contacts import OutputField
from ..model.numbers import Formula, as_expression
from ..model.symbols import t
from ..results.run import Run


def gross_size(system: System, run: Run, path: str, times: list[float], size: float) -> float:
    """Of what `path` names, whose exact size is `size`. The run is read at the rising `times`."""
    (instance,), name = system.matching(path)
    aggregate, length = instance.aggregate, run.t_end - run.t0

    def gross(formula: Formula) -> float:
        """The mean over time of |f| + Σ|x·∂f/∂x|."""
        f = instance.formula(as_expression(formula, path)).xreplace(system.values)
        states = [x for x in aggregate.states if f.has(x)]
        terms = [f, *(x * f.diff(x) for x in states)]
        columns = [run.at(times, paths=path.removesuffix(name) + x.name).iloc[:, 0] for x in states]
        points = [
            dict(zip([t, *states], map(sympy.Float, row), strict=True))
            for row in zip(times, *columns, strict=True)
        ]
        sums = [sum(_magnitude(term, point) for term in terms) for point in points]
        return float(np.average(sums, weights=np.diff([run.t0, *times]) if length else None))

    if name in aggregate.plain_measures():
        what, stat = aggregate.plain_measures()[name]
        if isinstance(what, OutputField):
            sent = run.signals(path.removesuffix(name) + what.output.name)["value"]
            sizes = [abs(x[what.field] if isinstance(x, dict) else x) for x in sent]
            if stat == "rate" or not sizes:
                return size
            level, span = float(np.mean(sizes)), float(len(sizes))
        else:
            level, span = gross(what), length
        if stat == "variance":
            return level * (math.sqrt(size) + math.sqrt(abs(run.measures[path])))
        return level * {"sum": span, "rate": 1 / (span or math.inf)}.get(stat, 1)
    if name in aggregate.definitions:
        return gross(aggregate.definitions[name])
    if size:  # a solver holds the error of a state to its own size, if it has one
        return size
    state = aggregate.symbol(name)
    rates = [aggregate.rates(k).get(state, 0) for k in range(len(aggregate.mode_names) or 1)]
    jumps = [event.jump.get(state, 0) for event in aggregate.events.values()]
    return max([length * gross(rate) for rate in rates] + [*map(gross, jumps)])


def _magnitude(term: sympy.Expr, point: dict[sympy.Symbol, float]) -> float:
    """Zero where it has no value: at a kink, say, or if it reads an input."""
    try:
        value = abs(float(term.xreplace(point)))
    except (TypeError, ValueError):
        return 0.0
    return value if math.isfinite(value) else 0.0
