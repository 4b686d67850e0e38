"""Random draws, each a pure function of one word.

A stream is a counter, stepped once per firing of its event, and a draw scrambles it as
SplitMix64 does. So the nth firing gets the same values whatever else has happened, and a draw
that a formula uses twice has one value.
"""

from __future__ import annotations

import math

from ...words import Word, fraction, further
from . import faults
from .faults import fail
from .records import World


def gauss(word: Word) -> float:
    radius = math.sqrt(-2.0 * math.log(fraction(word)))
    return radius * math.cos(2.0 * math.pi * fraction(further(word)))


def require(world: World, valid: bool, offence: float) -> None:
    if not valid:
        fail(world, faults.BAD_DRAW, offence)


def exponential(world: World, word: Word, rate: float) -> float:
    if not rate >= 0.0:
        fail(world, faults.NEGATIVE_RATE, rate)
    return -math.log(fraction(word)) / rate if rate > 0.0 else math.inf


def uniform(world: World, word: Word, low: float, high: float) -> float:
    require(world, low <= high, high)
    return low + (high - low) * fraction(word)


def normal(world: World, word: Word, mean: float, sd: float) -> float:
    require(world, sd >= 0.0, sd)
    return mean + sd * gauss(word)


def lognormal(world: World, word: Word, mu: float, sigma: float) -> float:
    return math.exp(normal(world, word, mu, sigma))


def gamma(world: World, word: Word, shape: float, scale: float) -> float:
    """By the rejection method of Marsaglia and Tsang."""
    require(world, 0.0 < shape < math.inf, shape)
    require(world, scale >= 0.0, scale)
    if shape < 1.0:
        scale *= fraction(word) ** (1.0 / shape)
        shape += 1.0
        word = further(word)
    d = shape - 1.0 / 3.0
    while True:
        x = gauss(word)
        word = further(further(word))
        v = (1.0 + x / math.sqrt(9.0 * d)) ** 3
        if v > 0.0 and math.log(fraction(word)) < 0.5 * x * x + d * (1.0 - v + math.log(v)):
            return d * v * scale
        word = further(word)


def weibull(world: World, word: Word, shape: float, scale: float) -> float:
    require(world, shape > 0.0, shape)
    require(world, scale >= 0.0, scale)
    return scale * (-math.log(fraction(word))) ** (1.0 / shape)


def triangular(world: World, word: Word, low: float, mode: float, high: float) -> float:
    require(world, low <= mode <= high, mode)
    u, width = fraction(word), high - low
    if u * width < mode - low:
        return low + math.sqrt(u * width * (mode - low))
    return high - math.sqrt((1.0 - u) * width * (high - mode))


def bernoulli(world: World, word: Word, p: float) -> float:
    require(world, 0.0 <= p <= 1.0, p)
    return 1.0 if fraction(word) < p else 0.0


def poisson(world: World, word: Word, mean: float) -> float:
    """By inversion for a small mean, and otherwise by Hörmann's transformed rejection."""
    require(world, 0.0 <= mean < math.inf, mean)
    if mean < 10.0:
        count, mass = 0.0, math.exp(-mean)
        u = fraction(word) - mass
        while u > 0.0 and mass > 0.0:
            count += 1.0
            mass *= mean / count
            u -= mass
        return count
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = 0.02483 * b - 0.059
    while True:
        u, v = fraction(word) - 0.5, fraction(further(word))
        word = further(further(word))
        margin = 0.5 - abs(u)
        count = ((2.0 * a / margin + b) * u + mean + 0.43) // 1.0
        if margin >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2.0):
            return count
        hat = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b)
        if count >= 0.0 and math.log(hat) <= _log_poisson(count, mean):
            return count


def _log_poisson(count: float, mean: float) -> float:
    """The log of its mass, by Stirling's series in a form whose large terms do not cancel."""
    if count < 10.0:
        mass = 1.0
        for k in range(1, int(count) + 1):
            mass *= mean / k
        return math.log(mass) - mean
    excess, square = count - mean, count * count
    series = (1.0 / 12.0 - (1.0 / 360.0 - 1.0 / (1260.0 * square)) / square) / count
    deviance = count * math.log1p(excess / mean) - excess
    return -deviance - 0.5 * math.log(2.0 * math.pi * count) - series


def lottery(world: World, word: Word, total: float, least: float) -> float:
    """The ticket for `choice`, given the sum of its probabilities and the least of them."""
    require(world, abs(total - 1.0) <= 1e-9, total)
    require(world, least >= -1e-12, least)
    return total * fraction(word)
