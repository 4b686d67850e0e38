"""Randomness as plain functions of a `key`, a uniform draw that a step of noise records.

So a result, even a loaded one, finds between two steps the very path that the loop would have.
Saved runs rely on these values: never change them.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...words import MASK, Word, bits, fraction, further

LEVELS = 16
"""Of halving. Within the last, each value has the right law but the path is smooth."""


def _keyed(key: Word, site: Word) -> Word:
    return bits(further(key), site)


def chance(key: float, site: float) -> float:
    """A uniform draw."""
    return fraction(_keyed(int(key * 2.0**52) & MASK, int(site) & MASK))


def bridge(key: float, site: float, u: float) -> float:
    """At `u`, a standard Brownian bridge on [0, 1], by Lévy's construction."""
    word, left, right, sd = _keyed(int(key * 2.0**52) & MASK, int(site) & MASK), 0.0, 0.0, 1.0
    for level in range(LEVELS + 1):
        if u == 0.0 or u == 1.0:
            return right if u == 1.0 else left
        part = 0.5 if level < LEVELS else u
        radius = math.sqrt(-2.0 * part * (1.0 - part) * math.log(fraction(word)))
        value = left + part * (right - left)
        value += sd * radius * math.cos(math.tau * fraction(further(word)))
        if u < 0.5:
            right, u, word = value, 2.0 * u, bits(word, 1)
        else:
            left, u, word = value, 2.0 * u - 1.0, bits(word, 2)
        sd *= math.sqrt(0.5)
    return value


def _words(key: ArrayLike, site: float) -> NDArray[np.uint64]:
    return _keyed((np.asarray(key) * 2.0**52).astype(np.uint64), int(site))  # type: ignore


def chances(key: ArrayLike, site: float) -> NDArray[np.float64]:
    """`chance`, of an array."""
    return fraction(_words(key, site))  # type: ignore


def bridges(key: ArrayLike, site: float, u: NDArray[np.float64]) -> NDArray[np.float64]:
    """`bridge`, of arrays."""
    word, left, right = _words(key, site), np.zeros(()), np.zeros(())
    for level in range(LEVELS + 1):
        part = 0.5 if level < LEVELS else u
        radius = np.sqrt(-2.0 * part * (1.0 - part) * np.log(fraction(word)))  # type: ignore
        value = left + part * (right - left)
        value = value + 0.5 ** (level / 2) * radius * np.cos(math.tau * fraction(further(word)))  # type: ignore
        is_late = u >= 0.5
        left, right = np.where(is_late, value, left), np.where(is_late, right, value)
        u, word = 2.0 * u - is_late, bits(word, np.uint64(1) + is_late)  # type: ignore
    return value
