"""What the steps of noise need of the loop: some exact laws, and how far they may run ahead."""

from __future__ import annotations

import math

from ...words import Word, fraction, further
from .clock import NEAR
from .records import Aggregate, World
from .signals import next_arrival
from .streams import gamma, gauss, poisson

TAIL, AREA = 3.6541528853610088, 4.92867323399e-3
"""Of Marsaglia and Tsang's ziggurat with 256 layers: where its tail begins, and each one's area."""


def _widths() -> tuple[float, ...]:
    widths = [AREA / math.exp(-0.5 * TAIL**2), TAIL]
    while len(widths) < 256:
        height = math.exp(-0.5 * widths[-1] ** 2) + AREA / widths[-1]
        widths.append(math.sqrt(-2.0 * math.log(height)))
    return (*widths, 0.0)


WIDTHS = _widths()


def shock(word: Word) -> float:
    """A standard normal draw, which in 99 cases of 100 takes no more than a product."""
    layer = int(float(word & 255))
    x = (2.0 * fraction(word) - 1.0) * WIDTHS[layer]
    return x if abs(x) < WIDTHS[layer + 1] else _outer_shock(further(word), layer, x)


def _outer_shock(word: Word, layer: int, x: float) -> float:
    while layer == 0:
        excess = -math.log(fraction(word)) / TAIL
        if excess * excess < -2.0 * math.log(fraction(further(word))):
            return math.copysign(TAIL + excess, x)
        word = further(further(word))
    low, high = math.exp(-0.5 * WIDTHS[layer] ** 2), math.exp(-0.5 * WIDTHS[layer + 1] ** 2)
    is_under = low + fraction(word) * (high - low) < math.exp(-0.5 * x * x)
    return x if is_under else gauss(further(word))


def passage(word: Word, before: float, after: float, variance: float) -> float:
    """The share of its time at which a Brownian bridge first meets zero, given that it does.

    The odds of that share are inverse Gaussian, and drawn as by Michael, Schucany and Haas.
    """
    product, y = abs(before * after), 0.5 * variance * shock(word) ** 2
    root = product + y + math.sqrt(y * (y + 2.0 * product))
    if fraction(further(word ^ 1)) * (root + product) <= root:
        return before * before / (before * before + root)
    return root / (root + after * after)


def squared_bessel(
    world: World, word: Word, start: float, drift: float, gain: float, stops: bool
) -> float:
    """Where dx = drift dt + √(gain x) dW is at time 1; or, if it `stops` at zero, minus when.

    The time to zero and the law of the survivors are those of Makarov and Glew.
    """
    shape, mean, time = 2.0 * drift / gain, 2.0 * start / gain, 1.0
    second, third = further(word ^ 1), further(word ^ 2)
    if shape < 1.0 and start > 0.0:
        used = gamma(world, word, 1.0 - shape, 1.0)
        if used < mean:
            shape, mean = 1.0, mean - used
        elif stops:
            return -mean / used
        else:
            time, mean = 1.0 - mean / used, 0.0
    shape += poisson(world, second, mean)
    return gamma(world, third, shape, 0.5 * gain * time) if shape > 0.0 else 0.0


def unseen_until(world: World, a: Aggregate) -> float:
    """The time before which nothing can look at this aggregate, or send it a signal."""
    if a.traced or world.stopped or world.n_active > 1 or world.signals.size > 0:
        return 0.0
    first = min(world.until, next_arrival(world))
    for place in range(min(world.size, 3)):  # the heap's top, and its children
        if place != a.place:
            first = min(first, world.agenda[place].due)
    for timer in range(a.kind.n_timers):
        first = min(first, a.dues[timer])
    return first / (NEAR * NEAR) - 2.0 * world.time_error


def spend(world: World) -> bool:
    """Count a step as work. False once the loop is due to return to the driver."""
    world.budget -= 1
    return world.budget > 0
