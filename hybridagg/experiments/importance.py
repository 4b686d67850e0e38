"""The importance of `rare_event`: a formula in the model's symbols, as code over the cells."""

from __future__ import annotations

import numpy as np
import sympy

from ..engine.initial import Starts
from ..errors import ModelError
from ..model.aggregate import Aggregate
from ..model.draws import Draw
from ..model.held import Call
from ..model.numbers import Formula, as_expression
from ..model.scheme import Scheme
from ..model.symbols import ModelSymbol, t
from ..program.overrides import FormulaCode, code_of
from ..structure.flatten import Flattener
from ..structure.levels import Indices
from ..structure.overrides import Siblings, StartFormula


class Importance:
    """Each term is summed over the instances of the aggregate whose symbols it has."""

    def __init__(self, model: Aggregate | Scheme, given: Formula | str, starts: Starts) -> None:
        self._catalog, self._owner = starts.program.catalog, model.owner
        flattener = Flattener()
        flat = flattener.flatten(model)
        self._leaves = {
            each.owner: np.flatnonzero(flat.models == k)
            for k, each in enumerate(flattener.aggregates)
        }
        if isinstance(given, str):
            found = self._catalog.level.locate(given)
            named, holder, path = found.leaves, model, given
            if named.size and named[0] + 1 in flat.level.populations:  # its count is its keeper's
                holder, path = flattener.aggregates[flat.models[named[0]]], str(found.last)
            formula = as_expression(holder.symbol(path), "the importance")
            self._leaves |= {x.owner: named for x in formula.free_symbols - {t}}
        else:
            formula = as_expression(given, "the importance")
        if formula.has(Draw, Call):
            raise ModelError("the importance cannot draw, or call a function or a table.")
        shared = zip(flat.shared, starts.base[: len(flat.shared)].tolist(), strict=True)
        formula = formula.xreplace({x: sympy.Float(v) for x, v in shared if not np.isnan(v)})
        self._cells: dict[tuple[int, int], ModelSymbol] = {}
        self.flows = formula.has(t)
        """Whether it can change between instants."""
        total = sympy.Add(*(x for term in sympy.Add.make_args(formula) for x in self._each(term)))
        if not self._cells:
            raise ModelError(
                f"the importance {given} reads no state. Give one that rises toward the event."
            )
        time = ModelSymbol("time", model.owner, "parameter")
        parameters = dict.fromkeys([*self._cells.values(), time], sympy.S.Zero)
        self.code: FormulaCode = code_of(
            StartFormula(total.xreplace({t: time}), Siblings(parameters, ()))
        )
        self.reads: Indices = np.array(list(self._cells), np.int64)

    def _each(self, term: sympy.Expr) -> list[sympy.Expr]:
        symbols = sorted(term.free_symbols - {t}, key=str)
        for symbol in symbols:
            if getattr(symbol, "owner", None) not in self._leaves:
                raise _unreadable(symbol)
        several = {x.owner for x in symbols if len(self._leaves[x.owner]) > 1}
        if len(several) > 1:
            raise ModelError(
                f"the term {term} of the importance reads two aggregates that each have several "
                "instances. Give each a term of its own."
            )
        count = max((len(self._leaves[owner]) for owner in several), default=1)
        return [
            term.xreplace(
                {x: self._cell(x, self._leaves[x.owner][k * (x.owner in several)]) for x in symbols}
            )
            for k in range(count)
        ]

    def _cell(self, symbol: ModelSymbol, leaf: int) -> ModelSymbol:
        catalog = self._catalog
        layout = catalog.layouts[catalog.layout_of[leaf]]
        slot = layout.states.get(symbol.name, layout.parameters.get(symbol.name))
        if leaf in catalog.level.populations:
            raise ModelError(
                f"the importance reads {symbol}, of members that come and go. Give the path of "
                "their count, or a state of another element."
            )
        if slot is None:
            raise _unreadable(symbol)
        self.flows |= slot < catalog.shapes[layout.kind].n_flowing
        cell = ModelSymbol(f"cell {len(self._cells):07}", self._owner, "parameter")
        return self._cells.setdefault((int(catalog.aggregate_of[leaf]), slot), cell)


def _unreadable(symbol: sympy.Basic) -> ModelError:
    return ModelError(
        f"the importance reads {symbol}, which is no state or parameter of the model's aggregates. "
        "Write it in those, as model.symbol(path) gives them."
    )
