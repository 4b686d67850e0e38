"""Formulas as a graph of operations, with their derivatives, series and rounding errors."""
