"""The numbers on which generated code and the event loop must agree."""

ORDER = 16
"""Of the Taylor method, and the highest degree of a flow that is solved exactly."""
STAGES = 5
"""Of the implicit method. Its polynomials have this degree."""
ROUNDING = 2.0**-49
"""The error of a computed value, relative to the size of its terms."""
DRIFT = 512
"""In such errors, how far the rounding of many steps may carry a state."""
UNRESOLVED = 10.0
"""Errors add up over steps, so a value is in doubt by so many times a step's tolerance."""

EXACT, TAYLOR, SOLVER, OVERFLOW = range(4)
"""What generated code answers when asked for a segment."""
TAPE, COLLOCATION, SERIES, SLOPES, BENDS = range(5)
"""What `World.equip` is asked for."""

WORDS = 5
QUOTIENT, ABSOLUTE, CELL, CHOICE, LESS, EQUAL, POWER, FUNCTION = range(-8, 0)
"""An instruction of the implicit method's tape is a code, a target, and the operands p, q and r.
A code from 0 on is itself a register, and gives code * p * q + r. For CELL, r is a cell's number,
and for POWER and FUNCTION it says what `Kind.function` is to compute."""

FORMULAS, SUM, CLOCK, SLOPE, SCALE, CHAIN, PRODUCT, GATHER, COPY = range(9)
"""The operations on the lanes of a group. They give term k of their target as:

- FORMULAS: for k = 0 only, the generated stage `right` of the batch `left`;
- SUM: the weighted links, from the sum number `left` on;
- GATHER and COPY: the total of all lanes of `right`, and in every lane that of the first;
- CLOCK and SLOPE: that of time, and of the derivative of `right`;
- SCALE, CHAIN and PRODUCT: for k > 0, that of a constant `left` times `right`, of a function of
  `right` whose derivative is `left`, and of their product.
"""
TURNS, INFORMS, ALARMS = range(1, 4)
"""How far a firing in a group reaches: it changes the flow, or also an input that some rule reads,
or even one whose jump must be noticed at once."""
FOUND, LEAVE, RELEASE, TALLY, CENSUS = range(-5, 0)
"""What is asked of `World.populate`."""

CUT, SEAT, ENTER, START, WAKE, PLAN, STEP, LOOK, FIRE, FIRE_LATE = range(-10, 0)
"""What the loop asks of `World.link` for a member of a group. A number from 0 on is an input."""

LAG_DEGREE = 12
"""Of the polynomials that are fitted to the history, for `ha.past`."""
MARK, AWAITED, CURSOR, TARGET, LONGEST, LOW = range(6)
"""The cells of a lag: the order of the break that this instant makes, and of the next to return;
the row being read, and that to go to; a bound on the delay, and what the delay rounds off."""
REMEMBER, EXPAND = range(-2, 0)
"""What is asked of `World.recall`. A number from 0 on is a lag whose break has come back."""

FEW_TIMERS = 6
"""So many are looked at one by one. More are compared all at once, ..."""
TIMER_BLOCK, MOST_AT_ONCE = 64, 512
"""... or block by block, each of which has a bound that none of its times is below."""


def timer_layout(count: int) -> tuple[int, int]:
    """The places that an aggregate's due times take, and then the bounds of their blocks."""
    if count <= MOST_AT_ONCE:
        return count if count <= FEW_TIMERS else -(-count // 8) * 8, 0
    blocks = -(-count // TIMER_BLOCK)
    return blocks * TIMER_BLOCK, -(-blocks // 8) * 8
