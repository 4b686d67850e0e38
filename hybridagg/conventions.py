"""The numbers on which generated code and the event loop must agree."""

ORDER = 16
"""Of the Taylor method, and the highest degree of a flow that is solved exactly."""
STAGES = 5
"""Of the implicit method. Its polynomials have this degree."""
ROUNDING = 2.0**-49
"""The error of a computed value, relative to the size of its terms."""

EXACT, TAYLOR, SOLVER, OVERFLOW = range(4)
"""What generated code answers when asked for a segment."""
