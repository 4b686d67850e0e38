"""Random bits: the words of SplitMix64, which the loop and the results must make alike."""

from __future__ import annotations

from typing import Annotated

Word = Annotated[int, "unsigned"]

MASK = 0xFFFFFFFFFFFFFFFF
GOLDEN = 0x9E3779B97F4A7C15


def turn(word: Word) -> Word:
    return (word + GOLDEN) & MASK


def scramble(word: Word) -> Word:
    word = ((word ^ (word >> 30)) * 0xBF58476D1CE4E5B9) & MASK
    word = ((word ^ (word >> 27)) * 0x94D049BB133111EB) & MASK
    return word ^ (word >> 31)


def bits(stream: Word, site: Word) -> Word:
    """The word for one draw."""
    return scramble((stream + site) & MASK)


def further(word: Word) -> Word:
    """One more word, for a draw that needs several."""
    return scramble(turn(word))


def fraction(word: Word) -> float:
    """Uniform, strictly between 0 and 1."""
    return ((word >> 12) + 0.5) * 2.0**-52
