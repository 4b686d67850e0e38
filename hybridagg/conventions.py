"""The numbers on which generated code and the event loop must agree."""

ORDER = 16
"""Of the Taylor method, and the highest degree of a flow that is solved exactly."""
STAGES = 5
"""Of the implicit method. Its polynomials have this degree."""
ROUNDING = 2.0**-49
"""The error of a computed value, relative to the size of its terms."""
UNRESOLVED = 10.0
"""Errors add up over steps, so a value is in doubt by so many times a step's tolerance."""

EXACT, TAYLOR, SOLVER, OVERFLOW = range(4)
"""What generated code answers when asked for a segment."""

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
