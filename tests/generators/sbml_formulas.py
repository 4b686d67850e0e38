"""Random MathML of time and parameters, against its value in Python's floats.

Each formula is read as an assignment rule, in an event's assignment, and as an initial value.
"""

import math
import random
import tempfile
from itertools import pairwise
from pathlib import Path

import pytest

import hybridagg as ha
from tests.sbml_text import Text

UNARY = {
    **{
        name: getattr(math, name) for name in ("sin", "cos", "tanh", "exp", "sqrt", "floor", "ceil")
    },
    **{f"arc{name}": getattr(math, f"a{name}") for name in ("sin", "cos", "tan", "sinh", "cosh")},
    **{"abs": abs, "ln": math.log, "log10": math.log10, "-": lambda u: -u, "!": lambda u: not u},
    "sec": lambda u: 1 / math.cos(u),
    "coth": lambda u: 1 / math.tanh(u),
    "arccot": lambda u: math.atan(1 / u),
    "arcsec": lambda u: math.acos(1 / u),
    "arccsch": lambda u: math.asinh(1 / u),
    "arccoth": lambda u: math.atanh(1 / u),
}
BINARY = {
    "minus": lambda u, v: u - v,
    "divide": lambda u, v: u / v,
    "pow": math.pow,
    "root": lambda n, u: math.pow(u, 1 / n),
    "log": lambda base, u: math.log(u, base),
    "quotient": lambda u, v: math.trunc(u / v),
    "rem": math.fmod,
    "neq": lambda u, v: u != v,
    "implies": lambda u, v: not u or bool(v),
}
ANY_NUMBER = {
    "plus": sum,
    "times": math.prod,
    "min": min,
    "max": max,
    "and": all,
    "or": any,
    "xor": lambda args: sum(map(bool, args)) % 2,
    "lt": lambda args: all(u < v for u, v in pairwise(args)),
    "geq": lambda args: all(u >= v for u, v in pairwise(args)),
    "piecewise": lambda args: args[0] if args[1] else args[2],
}


def formula(rng, depth):
    """Its text, and the function that gives its value from those of the names."""
    if depth == 0:
        leaf = rng.choice(["time", "x", "p", "q", round(rng.uniform(0.1, 3), 3), 2])
        return str(leaf), lambda z: z.get(leaf, leaf)
    table = rng.choice([UNARY, BINARY, ANY_NUMBER])
    name = rng.choice([*table])
    count = {id(UNARY): 1, id(BINARY): 2}.get(id(table)) or rng.choice([2, 3])
    count = 3 if name == "piecewise" else count
    texts, parts = zip(*(formula(rng, rng.randrange(depth)) for _ in range(count)), strict=True)

    def value(z):
        args = [part(z) for part in parts]
        return float(table[name](args) if table is ANY_NUMBER else table[name](*args))

    return f"({name}({', '.join(texts)}))", value


def steady_value(value, z):
    """None where it has no value, or where rounding could change that much."""
    try:
        exact, near = value(z), value({name: each * (1 + 1e-11) for name, each in z.items()})
    except (ArithmeticError, ValueError):
        return None
    return exact if abs(exact) < 1e6 and math.isclose(exact, near, abs_tol=1e-8) else None


def check(seed, compiled=False):
    rng, first, later = random.Random(seed), None, None
    while first is None or later is None:
        text, value = formula(rng, 4)
        given = {name: round(rng.uniform(-2, 2), 4) for name in "xpq"}
        first = steady_value(value, given | {"time": 0})
        later = steady_value(value, given | {"time": 0.8137, "x": given["x"] + 0.8137})
    file = Text().parameters(**given, shown=0, copied=0, begun=0).rates(x=1).rules(shown=text)
    file.initially(begun=text).event("copy", "time >= 0.8137", {"copied": text})
    with tempfile.TemporaryDirectory() as folder:
        model = ha.read_sbml(file.save(Path(folder)))
    final = ha.simulate(model, 0.8137, compiled=compiled).final
    found = [final["begun"], final["shown"], final["copied"]]
    assert found == pytest.approx([first, later, later], abs=1e-7), text
