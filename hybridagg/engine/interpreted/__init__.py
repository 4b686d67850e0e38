"""The back end in which CPython runs the loop and the generated code."""
