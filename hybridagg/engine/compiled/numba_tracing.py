"""Compiles a function that has no branches by running it on LLVM values.

A Taylor series has thousands of operations. Numba's type inference takes a millisecond over each,
and there is nothing to infer.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from ...program.algebra.functions import FUNCTIONS
from ..core.polynomials import enclose
from ..core.records import Aggregate, World
from .numba_records import Pointer, field_address, field_type, item_address, load

DOUBLE, WORD = ir.DoubleType(), ir.IntType(64)


def _raw(value: Any) -> Any:
    if isinstance(value, Traced):
        return value._value
    return ir.IntType(1)(value) if isinstance(value, bool) else DOUBLE(value)


def _arithmetic(name: str, reflected: bool = False) -> Callable[[Traced, Any], Traced]:
    def operate(self: Traced, other: Any) -> Traced:
        operands = (_raw(other), self._value) if reflected else (self._value, _raw(other))
        return self._like(getattr(self._builder, name)(*operands, flags=("contract",)))

    return operate


def _comparison(op: str) -> Callable[[Traced, Any], Any]:
    def compare(self: Traced, other: Any) -> Traced:
        test = self._builder.fcmp_unordered if op == "!=" else self._builder.fcmp_ordered
        return self._like(test(op, self._value, _raw(other)))

    return compare


class Traced:
    """A number or a pointer. Using it writes the instruction that would do the same."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        vars(self).update(_context=context, _builder=builder, _type=kind, _value=value)

    def _like(self, value: Any, kind: Any = None) -> Traced:
        return Traced(self._context, self._builder, kind, value)

    def __getattr__(self, name: str) -> Any:
        value = load(self._context, self._builder, self._type, self._value, name)
        return self._like(value, field_type(self._type.cls, name))

    def __setattr__(self, name: str, value: Any) -> None:
        address = field_address(self._context, self._builder, self._type.cls, self._value, name)
        self._builder.store(WORD(value) if type(value) is int else _raw(value), address)

    def __getitem__(self, index: int) -> Traced:
        if isinstance(self._type, Pointer):
            item = item_address(self._builder, self._type.cls, self._value, cgutils.intp_t(index))
            return self._like(item, self._type)
        return self._like(
            self._builder.load(cgutils.gep_inbounds(self._builder, self._value, index))
        )

    def __setitem__(self, index: int, value: Any) -> None:
        self._builder.store(_raw(value), cgutils.gep_inbounds(self._builder, self._value, index))

    def __neg__(self) -> Traced:
        return self._like(self._builder.fneg(self._value))

    __add__, __radd__ = _arithmetic("fadd"), _arithmetic("fadd", True)
    __sub__, __rsub__ = _arithmetic("fsub"), _arithmetic("fsub", True)
    __mul__, __rmul__ = _arithmetic("fmul"), _arithmetic("fmul", True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv"), _arithmetic("fdiv", True)
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = map(_comparison, ("==", "!="))


def _functions(origin: Traced) -> dict[str, Any]:
    """What such a function can call."""
    builder = origin._builder

    def library(function: Any) -> Callable[..., Traced]:
        def call(*args: Any) -> Traced:
            signature = types.float64(*[types.float64] * len(args))
            generate = origin._context.get_function(function, signature)
            return origin._like(generate(builder, [*map(_raw, args)]))

        return call

    def floor(value: Any) -> Traced:
        function = builder.module.declare_intrinsic("llvm.floor", [DOUBLE])
        return origin._like(builder.call(function, [_raw(value)]))

    def log2(value: Any) -> Traced:
        bits = builder.and_(builder.bitcast(_raw(value), WORD), WORD(2**63 - 1))
        return origin._like(builder.sitofp(bits, DOUBLE)) * 2.0**-52 - 1023.0

    def exp2(value: Any) -> Traced:
        """The inverse of that, which is up to 6% too large, so it is taken of a little less."""
        exponent = origin._like(builder.call(maximum, [_raw(value), DOUBLE(-1000)])) + 1022.95
        return origin._like(builder.bitcast(builder.fptosi(_raw(exponent * 2.0**52), WORD), DOUBLE))

    maximum = builder.module.declare_intrinsic(
        "llvm.maxnum", [DOUBLE], ir.FunctionType(DOUBLE, [DOUBLE] * 2)
    )

    def joined(join: Any) -> Callable[..., Traced]:
        def call(first: Any, *rest: Any) -> Traced:
            return origin._like(join(_raw(first), _raw(call(*rest)))) if rest else first

        return call

    return {
        **{name: library(getattr(math, name)) for name in FUNCTIONS if hasattr(math, name)},
        "inverse": lambda u: origin._like(builder.select(_raw(u != 0.0), _raw(1.0 / u), DOUBLE(0))),
        "share": lambda u, v: origin._like(
            builder.select(_raw(v != 0.0), _raw(u / v), DOUBLE(0.5))
        ),
        "abs": library(abs),
        "floor": floor,
        "clip": lambda u: origin._like(builder.select(_raw(u < 0.0), DOUBLE(0), _raw(u))),
        "log2": log2,
        "exp2": exp2,
        "select": lambda *args: origin._like(builder.select(*map(_raw, args))),
        "and_": joined(builder.and_),
        "or_": joined(builder.or_),
        "not_": lambda part: origin._like(builder.not_(_raw(part))),
        "inf": math.inf,
        "nan": math.nan,
    }


def traced(function: FunctionType) -> Any:
    """Generated `function(world, a, t) -> float`, for compiled code to call."""
    takes = (Pointer(World), Pointer(Aggregate), types.float64)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [Traced(context, builder, *pair) for pair in zip(takes, args, strict=True)]
        return _raw(FunctionType(function.__code__, _functions(values[0]))(*values))

    return intrinsic(lambda typing, world, a, t: (types.float64(*takes), generate))


@intrinsic
def log2(typing: Any, value: Any) -> Any:
    """The rough one of traced functions, for those that are looped."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        origin = Traced(context, builder, None, args[0])
        return _raw(_functions(origin)["log2"](origin))

    return types.float64(types.float64), generate


_NUMBERS = types.CPointer(types.float64)
_ENCLOSE = (_NUMBERS, types.int64, types.float64, types.float64, _NUMBERS)


@type_callable(enclose)
def _type_enclose(context: Any) -> Any:
    return lambda terms, first, span, side, out: types.float64(*_ENCLOSE)


@lower_builtin(enclose, *_ENCLOSE)
def _enclose(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    terms, span, side, out = (
        Traced(context, builder, None, value)
        for value in (builder.gep(args[0], [args[1]]), *args[2:])
    )
    return _raw(enclose(terms, 0, span, side, out))  # type: ignore[arg-type]
