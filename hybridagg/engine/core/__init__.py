"""The event loop, written once in the part of Python that `engine.compiled.translator` knows.

CPython runs these modules as they are, over lists and slotted objects. `engine.compiled` runs
the same functions over C-like records. So they allocate nothing, catch nothing, and use only
numbers, the records of `records`, and each other.
"""
