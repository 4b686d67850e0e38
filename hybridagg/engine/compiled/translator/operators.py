"""Python's operators on numbers."""

from __future__ import annotations

import ast
import operator
from math import inf
from typing import Any

from ....hardware import LANES, Lanes
from ...core.records import Word
from .assembly import (
    LIKELY,
    Assembly,
    Mask,
    Register,
    Type,
    Unmasked,
    Untranslatable,
    Value,
    llvm_type,
    type_of,
)

_BINARY: dict[type, tuple[Any, str, str]] = {
    ast.Add: (operator.add, "fadd", "add nsw"),
    ast.Sub: (operator.sub, "fsub", "sub nsw"),
    ast.Mult: (operator.mul, "fmul", "mul nsw"),
    ast.Div: (operator.truediv, "fdiv", ""),
    ast.FloorDiv: (operator.floordiv, "", ""),
    ast.Mod: (operator.mod, "", ""),
    ast.Pow: (operator.pow, "", ""),
    ast.BitAnd: (operator.and_, "", "and"),
    ast.BitOr: (operator.or_, "", "or"),
    ast.BitXor: (operator.xor, "", "xor"),
    ast.LShift: (operator.lshift, "", "shl"),
    ast.RShift: (operator.rshift, "", "ashr"),
}
"""Each in Python, on floats and on integers."""
_ON_WORDS: dict[type, str] = {ast.Add: "add", ast.Mult: "mul", ast.RShift: "lshr"}
_COMPARISONS: dict[type, tuple[Any, str, str]] = {
    ast.Lt: (operator.lt, "olt", "slt"),
    ast.LtE: (operator.le, "ole", "sle"),
    ast.Gt: (operator.gt, "ogt", "sgt"),
    ast.GtE: (operator.ge, "oge", "sge"),
    ast.Eq: (operator.eq, "oeq", "eq"),
    ast.NotEq: (operator.ne, "une", "ne"),
}
PURE = "nobuiltin nounwind willreturn memory(none)"
"""For a function of the C library. LLVM must not replace it, since CPython calls that very one."""


def is_known(*values: Value) -> bool:
    return not any(isinstance(value, Register) for value in values)


def common_type(*values: Value) -> Type:
    hints = set(map(type_of, values))
    wider = [hint for hint in (Lanes, float, Unmasked, Word, int) if hint in hints]
    return wider[0] if wider else hints.pop()


def binary(code: Assembly, op: type, left: Value, right: Value) -> Value:
    if op not in _BINARY:
        raise Untranslatable(f"the operator {op.__name__}")
    fold, on_floats, on_integers = _BINARY[op]
    if is_known(left, right) and not (op in (ast.Div, ast.FloorDiv, ast.Mod) and right == 0):
        return fold(left, right)
    hint = common_type(left, right)
    if hint is Lanes and on_floats:
        return _arithmetic(code, on_floats, code.converted(left, hint), code.converted(right, hint))
    if hint is float or op is ast.Div:
        return _on_floats(code, op, code.converted(left, float), right, on_floats)
    if hint in (Word, Unmasked):
        return _on_words(code, op, left, right)
    if op in (ast.FloorDiv, ast.Mod):
        return _divide_integers(code, left, right)[op is ast.Mod]
    if not on_integers:
        raise Untranslatable("a power of integers")
    if hint is not bool or on_integers not in ("and", "or", "xor"):
        hint = int
    return code.emit(hint, f"{on_integers} {code.typed(left, hint)}, {code.operand(right, hint)}")


def _on_floats(code: Assembly, op: type, left: Register, right: Value, instruction: str) -> Value:
    if op in (ast.Div, ast.FloorDiv, ast.Mod):
        code.fail_if(compare(code, ast.Eq, right, 0.0))
    if instruction:
        return _arithmetic(code, instruction, left, code.converted(right, float))
    if op is ast.Pow:
        return library(code, "pow", left, right)
    if op is ast.FloorDiv and right == 1:  # the difference is NaN for infinity, as in CPython
        whole = code.call("llvm.floor.f64", float, left)
        return binary(code, ast.Sub, whole, binary(code, ast.Sub, left, left))
    if op in (ast.FloorDiv, ast.Mod):
        return _divide_floats(code, left, code.converted(right, float))[op is ast.Mod]
    raise Untranslatable(f"the operator {op.__name__} on floats")


def _arithmetic(code: Assembly, instruction: str, left: Register, right: Register) -> Register:
    """What is fused follows from the source alone, so inlining and the like change no bit."""
    hint = left.type
    if instruction in ("fadd", "fsub") and (left.factors or right.factors):
        product, other = (right, left) if right.factors else (left, right)
        first, second = (Register(hint, name) for name in product.factors or ())
        if instruction == "fsub" and product is right:
            first = negative(code, first)
        elif instruction == "fsub":
            other = negative(code, other)
        return code.call(_intrinsic("fmuladd", hint), hint, first, second, other)
    result = code.emit(hint, f"{instruction} {llvm_type(hint)} {left.name}, {right.name}")
    if instruction == "fmul" and code.fusing:
        return Register(hint, result.name, (left.name, right.name))
    return result


def _intrinsic(name: str, hint: Type) -> str:
    return f"llvm.{name}.{f'v{LANES}' * (hint is Lanes)}f64"


def _on_words(code: Assembly, op: type, left: Value, right: Value) -> Register:
    instruction = _ON_WORDS.get(op, _BINARY[op][2])
    if op is ast.BitAnd and Word in (type_of(left), type_of(right)):
        left, right = (
            Register(Word, each.name) if getattr(each, "type", None) in (Unmasked, int) else each
            for each in (left, right)
        )
    if instruction not in ("add", "mul", "lshr", "and", "or", "xor"):
        raise Untranslatable(f"the operator {op.__name__} on words")
    hint = Unmasked if instruction in ("add", "mul") else Word
    return code.emit(hint, f"{instruction} {code.typed(left, Word)}, {code.operand(right, Word)}")


def _is_short(code: Assembly, rest: Register, divisor: Value) -> Value:
    """Whether a division that rounds toward zero has stopped one short of the floor."""
    signs = (compare(code, ast.Lt, each, 0) for each in (rest, divisor))
    return binary(code, ast.BitAnd, truth(code, rest), binary(code, ast.BitXor, *signs))


def _divide_integers(code: Assembly, left: Value, right: Value) -> tuple[Value, Value]:
    code.fail_if(compare(code, ast.Eq, right, 0))
    operands = f"{code.typed(left, int)}, {code.operand(right, int)}"
    whole, rest = code.emit(int, f"sdiv {operands}"), code.emit(int, f"srem {operands}")
    short = _is_short(code, rest, right)
    return (
        binary(code, ast.Sub, whole, short),
        binary(code, ast.Add, rest, code.choose(short, right, 0, int)),
    )


def _divide_floats(code: Assembly, left: Register, right: Register) -> tuple[Value, Value]:
    """The remainder is exact. The quotient from it is nearly whole, and is then rounded."""

    def signed_zero(like: Value) -> Register:
        return code.call("llvm.copysign.f64", float, code.converted(0.0, float), like)

    rest = code.call("fmod", float, left, right, attributes=PURE)
    short = _is_short(code, rest, right)
    near = binary(code, ast.Div, binary(code, ast.Sub, left, rest), right)
    near = binary(code, ast.Sub, near, short)
    whole = code.call("llvm.floor.f64", float, near)
    whole = binary(
        code, ast.Add, whole, compare(code, ast.Gt, binary(code, ast.Sub, near, whole), 0.5)
    )
    shifted = code.choose(short, binary(code, ast.Add, rest, right), rest, float)
    return (
        code.choose(
            truth(code, near), whole, signed_zero(binary(code, ast.Div, left, right)), float
        ),
        code.choose(truth(code, rest), shifted, signed_zero(right), float),
    )


def compare(code: Assembly, op: type, left: Value, right: Value) -> Value:
    if op not in _COMPARISONS:
        raise Untranslatable(f"the comparison {op.__name__}")
    fold, on_floats, on_integers = _COMPARISONS[op]
    if is_known(left, right):
        return fold(left, right)
    hint = common_type(left, right)
    hint = hint if hint in (float, Lanes) else int
    test = f"icmp {on_integers}" if hint is int else f"fcmp {on_floats}"
    operands = f"{code.typed(left, hint)}, {code.operand(right, hint)}"
    return code.emit(Mask if hint is Lanes else bool, f"{test} {operands}")


def truth(code: Assembly, value: Value) -> Value:
    return value if type_of(value) is bool else compare(code, ast.NotEq, value, 0)


def negative(code: Assembly, value: Value) -> Value:
    if is_known(value):
        return -value
    if value.type in (float, Lanes):
        return code.emit(value.type, f"fneg {code.typed(value, value.type)}")
    return binary(code, ast.Sub, 0, value)


def absolute(code: Assembly, value: Value) -> Value:
    if (hint := type_of(value)) in (float, Lanes):
        return code.call(_intrinsic("fabs", hint), hint, code.converted(value, hint))
    return code.choose(compare(code, ast.Lt, value, 0), negative(code, value), value, int)


def unchecked(code: Assembly, name: str, *args: Value) -> Register:
    """A function of the C library."""
    given = [code.converted(arg, float) for arg in args]
    if name in ("sqrt", "copysign"):  # which are exact
        return code.call(f"llvm.{name}.f64", float, *given)
    return code.call(name, float, *given, attributes=PURE)


def library(code: Assembly, name: str, *args: Value) -> Register:
    """As `math` has it: NaN from numbers is an error, and so is infinity from finite ones."""
    result = unchecked(code, name, *args)
    odd, onward = code.label(), code.label()
    code.branch(compare(code, ast.Lt, absolute(code, result), inf), onward, odd, LIKELY)
    code.place(odd)
    is_nan, failed = compare(code, ast.NotEq, result, result), True
    for arg in args:
        is_number = compare(code, ast.Eq, arg, arg)
        is_finite = compare(code, ast.Lt, absolute(code, arg), inf)
        failed = binary(code, ast.BitAnd, failed, code.choose(is_nan, is_number, is_finite, bool))
    code.fail_if(failed)
    code.jump(onward)
    code.place(onward)
    return result
