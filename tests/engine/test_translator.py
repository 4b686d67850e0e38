"""The translator against CPython, construct by construct: the same bits, or both raise."""

import ctypes
import itertools
import math
import struct
import textwrap

import numpy as np
import pytest

from hybridagg import hardware
from hybridagg.engine.compiled import machine, structs
from hybridagg.engine.compiled.translator.assembly import RAISED, Untranslatable
from hybridagg.engine.compiled.translator.module import Module
from hybridagg.engine.core.records import Buffer, Channel, Word
from hybridagg.engine.interpreted import namespace

FLOATS = [0.0, -0.0, 1.0, -1.0, 0.1, 1.7, -2.5, 7.0, 1e17, 1e308, -1e308, 3e-320, 710.0]
FLOATS += [math.inf, -math.inf, math.nan]
INTEGERS = [0, 1, -1, 2, 3, -3, 7, -8, 40]
WORDS = [0, 1, 2**63, 2**64 - 1, 0x9E3779B97F4A7C15]
RAMP = np.arange(8.0)
CONSTANTS = {"TABLE": (0.5, 4.0, 9.0), "RAMP": RAMP, "BACK": np.arange(8)[::-1]}
CONSTANTS["COLUMNS"] = np.array([RAMP / 3, 1 - RAMP, RAMP / 7])
C_TYPES = {float: ctypes.c_double, int: ctypes.c_int64, Word: ctypes.c_uint64}


def both_ways(body, hint, result=float):
    """`f(x, y, out)` with this body, for CPython and as machine code."""
    source = "def g(x):\n    return x, 1 / x\ndef f(x, y, out):\n" + textwrap.indent(body, "    ")
    function = namespace.load(source, math=math, np=np, hardware=hardware, **CONSTANTS)["f"]
    module = Module()
    module.export("f", function, [hint, hint, list[result]])
    (address,) = machine.load(module.text(), ["f"])
    takes = C_TYPES[hint], C_TYPES[hint], ctypes.c_void_p
    return function, ctypes.CFUNCTYPE(ctypes.c_int64, *takes)(address)


def bits(value):
    return "nan" if value != value else struct.pack("d", value) if type(value) is float else value


def assert_agree(body, hint, values, result=float):
    function, native = both_ways(body, hint, result)
    for x, y in itertools.product(values, repeat=2):
        expected, found = [0], (C_TYPES[result] * 1)()
        try:
            function(x, y, expected)
            wanted = bits(float(expected[0]) if result is float else expected[0])
        except (ArithmeticError, ValueError, TypeError):  # the last is for a complex power
            wanted = "raises"
        assert ("raises" if native(x, y, found) <= RAISED else bits(found[0])) == wanted, (x, y)


@pytest.mark.parametrize(
    "formula",
    [
        *(f"x {op} y" for op in ("+", "-", "*", "/", "//", "%", "**", "<", "<=", "==", "!=", ">")),
        *("x // 1.0", "x * y + 0.3", "-x", "abs(x)", "min(x, y)", "max(x, y, 0.5)", "not x"),
        *("x and y", "x or 1 / y", "0 < x < 1 / y", "x if y else 1 / x", "x if x > y else 2"),
        *("int(x) if abs(x) < 1e18 or x - x else 0", "g(x)[1] + y", "math.atan2(x, y)"),
        *(f"math.{name}(x)" for name in ("exp", "log", "log1p", "sqrt", "sin", "acos", "atanh")),
        *(f"hardware.{name}(x)" for name in ("exp", "sinh", "cosh", "rough_exp2")),
        *("hardware.divide(x, y)", "hardware.rough_log2(x)", "math.pow(x, y)"),
    ],
)
def test_floats(formula):
    assert_agree(f"out[0] = {formula}", float, FLOATS)


@pytest.mark.parametrize(
    "formula",
    [
        *(f"x {op} y" for op in ("+", "-", "*", "/", "//", "%", "&", "|", "^", "<", ">=")),
        *("x >> 1", "x << 2", "abs(x)", "min(x, y)", "(x < y) + (x > 0)", "TABLE[x % 3] + y"),
    ],
)
def test_integers(formula):
    assert_agree(f"out[0] = {formula}", int, INTEGERS)


@pytest.mark.parametrize("formula", ["(x + y) & MASK", "(x * y) & MASK", "x ^ y >> 7"])
def test_words(formula):
    assert_agree(f"out[0] = {formula}", Word, WORDS, Word)


STATEMENTS = {
    "range": "for i in range(x, 9, y):\n    out[0] += i",
    "bound read once": "for i in range(x):\n    x -= 1\n    out[0] += x",
    "break and continue": "for i in range(9):\n    if i == x:\n        break\n"
    "    elif i == y:\n        continue\n    out[0] += i",
    "while": "while True:\n    x += 2\n    if x > y:\n        break\nout[0] = x",
    "tuple loop": "for k, z in enumerate((x, y, 3)):\n    if z == 1:\n        continue\n"
    "    out[0] += k * z",
    "swap": "x, y = y, x - y\nout[0] = z = 10 * x + y",
    "chosen tuple": "u, v = (x, 1.5) if x < y else (0.5, y)\nout[0] = u - v",
    "early return": "if x > y:\n    return 0\nout[0] = 1\nreturn 0",
    "try": "try:\n    out[0] = g(x)[1]\nexcept (ArithmeticError, ValueError):\n    out[0] = 5 / y",
}


@pytest.mark.parametrize("body", STATEMENTS.values(), ids=STATEMENTS)
def test_statements(body):
    assert_agree(body, int, INTEGERS)


@pytest.mark.parametrize(
    "formula",
    [
        *("v * w + y", "v / w", "1.0 - abs(-v)", "np.where(v < w, v, 2.0)", "(v * RAMP)[BACK]"),
        *("hardware.mix(COLUMNS, v)", "np.where(RAMP > 3.0, v, w)", "v * w[1]"),
    ],
)
def test_lanes(formula):
    start = "v = hardware.with_lane(x + RAMP, 2, y)\nw = hardware.spread(y)\n"
    with np.errstate(all="ignore"):
        assert_agree(f"{start}out[0] = ({formula})[2 if x < y else 5]", float, FLOATS)


@pytest.mark.parametrize("count", [4, 16, 64])
def test_first_of_the_least_is_found(count):
    function, native = both_ways(f"return hardware.first_least(out, x, {count})", int)
    values = [math.inf if k % 5 == 0 else float(k * 37 % 23) for k in range(200)]
    for first in range(100):
        assert native(first, 0, (ctypes.c_double * 200)(*values)) == function(first, 0, values)


def test_copying_a_record_takes_its_numbers_and_leaves_its_references():
    copy = namespace.load("def f(x, y):\n    hardware.copy_numbers(x, y)", hardware=hardware)["f"]
    module = Module()
    module.export("f", copy, [Buffer, Buffer])
    (address,) = machine.load(module.text(), ["f"])
    source, target = (structs.structure(Buffer)() for _ in range(2))
    source.data, source.size, source.is_log = (ctypes.c_double * 1)(), 3, True
    native = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)(address)
    native(ctypes.addressof(source), ctypes.addressof(target))
    copy(Buffer([0.0], size=3, is_log=True), plain := Buffer())
    for each in (target, plain):
        assert (bool(each.data), each.size, each.is_log) == (False, 3, True)


def test_narrow_field_is_read_as_a_whole_integer_and_spares_its_neighbour():
    source = "def f(x, n):\n    x.receiver -= n\n    return x.receiver * n"
    module = Module()
    module.export("f", namespace.load(source)["f"], [Channel, int])
    (address,) = machine.load(module.text(), ["f"])
    native = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)(address)
    channel = structs.structure(Channel)(receiver=1, input=7)
    assert native(ctypes.addressof(channel), 2**30) == (1 - 2**30) * 2**30
    assert (channel.receiver, channel.input) == (1 - 2**30, 7)


@pytest.mark.parametrize(
    ("body", "hint"),
    [
        ("out[0] = [x][0]", float),
        ("out[-1] = x", float),
        ("out[0] = math.lgamma(x)", float),
        ("out[0] = x + y", Word),
        ("out[0] = x**y", int),
        ("z = 0\nif x:\n    z = 0.5", float),
        ("f(x, y, out)", float),
        ("assert x", float),
        ("try:\n    pass\nexcept KeyError:\n    pass", float),
        ("for i in range(3):\n    pass\nelse:\n    pass", int),
    ],
)
def test_what_it_does_not_know_is_refused(body, hint):
    with pytest.raises(Untranslatable):
        both_ways(body, hint)
