"""The functions that are not translated from their source: Python's own, and `hardware`."""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Callable

import numpy as np

from .... import hardware
from ....hardware import Lanes
from .. import structs
from .assembly import Assembly, Register, Value, type_of
from .operators import absolute, binary, common_type, compare, library, truth, unchecked

_LIBRARY = (
    *("exp", "exp2", "expm1", "log", "log1p", "log2", "log10", "sqrt", "cbrt", "pow", "fmod"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "erf", "erfc", "copysign"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)
"""Those of `math` that are the C library's. Its `gamma`, `lgamma` and `hypot` are not."""
CACHE_LINE = 64


def _best(op: type, code: Assembly, first: Value, *others: Value) -> Value:
    """A later one wins only if it is strictly better, which decides for NaN as Python does."""
    for other in others:
        first = code.choose(
            compare(code, op, other, first), other, first, common_type(first, other)
        )
    return first


def _int(code: Assembly, value: Value) -> Value:
    if type_of(value) is not float:
        return code.converted(value, int)
    fits = compare(code, ast.Lt, absolute(code, value), 2.0**63)
    code.fail_if(binary(code, ast.BitXor, fits, True))
    return _whole(code, value)


def _whole(code: Assembly, value: Value) -> Register:
    return code.emit(int, f"fptosi {code.typed(value, float)} to i64")


def _divide(code: Assembly, left: Value, right: Value) -> Register:
    return code.emit(float, f"fdiv {code.typed(left, float)}, {code.operand(right, float)}")


def _rough_log2(code: Assembly, value: Value) -> Value:
    bits = code.emit(int, f"bitcast {code.typed(absolute(code, value), float)} to i64")
    return binary(code, ast.Sub, binary(code, ast.Mult, bits, 2.0**-52), 1023.0)


def _rough_exp2(code: Assembly, value: Value) -> Value:
    within = _best(ast.Lt, code, 1000.0, _best(ast.Gt, code, -1000.0, value))
    bits = _whole(code, binary(code, ast.Mult, binary(code, ast.Add, within, 1022.95), 2.0**52))
    return code.emit(float, f"bitcast i64 {bits.name} to double")


def _prefetch(code: Assembly, items: Register, index: Value) -> None:
    code.declarations["declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"] = None
    size = structs.size(structs.target(items.type))
    start = binary(code, ast.Mult, index, size)
    for offset in [*range(0, size - 8, CACHE_LINE), size - 8]:  # each line that it lies in
        place = code.typed(binary(code, ast.Add, start, offset), int)
        line = code.emit(None, f"getelementptr i8, ptr {items.name}, {place}")
        code.lines.append(f"call void @llvm.prefetch.p0(ptr {line.name}, i32 0, i32 3, i32 1)")


def _copy_numbers(code: Assembly, source: Register, target: Register) -> None:
    for name, hint in structs.field_types(source.type).items():
        if hint in structs.SCALARS:
            code.store(code.field(target, name), code.load(code.field(source, name)))


def _first_least(code: Assembly, values: Register, first: Value, count: int) -> Register:
    """All are compared at once, with no branch that the processor could guess wrongly."""
    vector, start = f"<{count} x double>", code.item(values, first).pointer
    code.declarations[f"declare double @llvm.vector.reduce.fmin.v{count}f64({vector})"] = None
    code.declarations[f"declare i{count} @llvm.cttz.i{count}(i{count}, i1)"] = None

    def then(instruction: str) -> str:
        return code.emit(None, instruction).name

    block = then(f"load {vector}, ptr {start}, align 8")
    least = then(f"call nnan nsz double @llvm.vector.reduce.fmin.v{count}f64({vector} {block})")
    lone = then(f"insertelement {vector} poison, double {least}, i32 0")
    everywhere = then(
        f"shufflevector {vector} {lone}, {vector} poison, <{count} x i32> zeroinitializer"
    )
    hits = then(f"fcmp oeq {vector} {block}, {everywhere}")
    bits = then(f"bitcast <{count} x i1> {hits} to i{count}")
    place = then(f"call i{count} @llvm.cttz.i{count}(i{count} {bits}, i1 true)")
    cast = "zext" if count < 64 else "trunc" if count > 64 else "bitcast"
    offset = code.emit(int, f"{cast} i{count} {place} to i64")
    return binary(code, ast.Add, first, offset)


def lane(code: Assembly, lanes: Register, number: Value) -> Register:
    return code.emit(float, f"extractelement {code.typed(lanes, Lanes)}, {code.typed(number, int)}")


def _with_lane(code: Assembly, lanes: Value, number: Value, value: Value) -> Register:
    parts = code.typed(lanes, Lanes), code.typed(value, float), code.typed(number, int)
    return code.emit(Lanes, f"insertelement {', '.join(parts)}")


def _mix(code: Assembly, columns: Value, lanes: Register) -> Value:
    terms = (binary(code, ast.Mult, x, lane(code, lanes, k)) for k, x in enumerate(columns))
    return functools.reduce(functools.partial(binary, code, ast.Add), terms)


def _named(write: Callable[..., Value], name: str) -> Callable[..., Value]:
    return lambda code, *args: write(code, name, *args)


PRIMITIVES: dict[Callable[..., object], Callable[..., Value]] = {
    **{getattr(math, name): _named(library, name) for name in _LIBRARY},
    **{getattr(hardware, name): _named(unchecked, name) for name in ("exp", "sinh", "cosh")},
    abs: absolute,
    min: functools.partial(_best, ast.Lt),
    max: functools.partial(_best, ast.Gt),
    float: lambda code, value: code.converted(value, float),
    int: _int,
    bool: truth,
    hardware.divide: _divide,
    hardware.rough_log2: _rough_log2,
    hardware.rough_exp2: _rough_exp2,
    hardware.spread: lambda code, value: code.converted(value, Lanes),
    hardware.with_lane: _with_lane,
    hardware.mix: _mix,
    np.where: lambda code, *args: code.choose(*args, Lanes),
    hardware.copy_numbers: _copy_numbers,
    hardware.prefetch: _prefetch,
    hardware.first_least: _first_least,
}
"""Each writes the instructions for a call, given the assembly and the arguments."""
