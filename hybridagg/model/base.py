"""What aggregates and schemes have in common: a name, names inside them, and parameters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

from ..errors import ModelError
from .matrices import ModelMatrix
from .numbers import Formula, as_array
from .paths import check_name
from .scopes import Scope
from .symbols import ModelSymbol, Owner, Role
from .values import check_assumptions


class Model:
    """An aggregate or a scheme."""

    _parameter_role: Role = "parameter"
    is_prototype = False
    """Whether it is the copy of an aggregate that stands for the members of a population.

    :meta private:
    """

    def __init__(self, name: str) -> None:
        check_name(name, "a model")
        self.name = name
        self.owner = Owner.new(name)
        self.names: dict[str, str] = {}
        self.parameters: dict[ModelSymbol, sympy.Expr] = {}
        self.assumptions: dict[str, dict[str, bool]] = {}
        self.vectors: dict[str, sympy.ImmutableMatrix] = {}
        self.components: dict[str, list[str]] = {}
        """The names of each vector's components."""
        self.borrowed: dict[ModelSymbol, None] = {}
        """What an aggregate is told by its schemes: their parameters, and the counts of sums."""
        self.revision = 0
        """Grows with each declaration, so that a model lowered before it is not used again."""

    def parameter(self, name: str, value: Formula, **assumptions: bool) -> Formula:
        """Declare a constant, a member of H, and return its symbol. An array gives a matrix.

        The value may use other parameters and draws. SymPy's assumptions, such as `positive=True`,
        help the analysis, and every value given to the parameter is checked against them.

        A scheme's parameter can be used in overrides, and in any formula of an aggregate inside it.
        """
        scope = self._scope(states=False, draws=True)

        def declare(label: str, expr: sympy.Expr) -> ModelSymbol:
            symbol = ModelSymbol(label, self.owner, self._parameter_role, **assumptions)
            self.parameters[symbol], self.assumptions[label] = expr, assumptions
            return symbol

        def check(each: Formula) -> sympy.Expr:
            expr = scope.expression(each, f"the value of {name!r}")
            if expr.is_number:
                check_assumptions(name, assumptions, float(expr))
            return expr

        return self._declare_values(name, "parameter", value, check, declare)

    def _declare_values(
        self,
        name: str,
        what: str,
        value: Formula,
        check: Callable[[Formula], sympy.Expr],
        declare: Callable[[str, sympy.Expr], sympy.Expr],
    ) -> Formula:
        """Declare one thing called `name`, or for an array `name[0]`, `name[1]`, ..."""
        array = as_array(value, repr(name))
        checked = [check(each) for each in array.flat]
        self._claim(name, what)
        if array.ndim == 0:
            return declare(name, checked[0])
        labels = [f"{name}[{','.join(map(str, index))}]" for index in np.ndindex(array.shape)]
        made = [declare(*pair) for pair in zip(labels, checked, strict=True)]
        self.components[name] = labels
        self.vectors[name] = ModelMatrix(len(array), array.size // len(array), made)
        return self.vectors[name]

    def _scope(self, **allowed: Any) -> Scope:
        borrowed = None if self._parameter_role == "shared" else self.borrowed
        return Scope(self.owner, borrowed, **allowed)

    def _claim(self, name: str, what: str) -> None:
        check_name(name, f"the {what}")
        if name in self.names:
            raise ModelError(
                f"{self.name!r} already uses the name {name!r} for its {self.names[name]}. "
                f"Give the new {what} another name."
            )
        self.names[name] = what
        self.revision += 1
