"""Translates a part of Python to LLVM's assembly, with the meaning that CPython gives it.

It knows floats, bools, integers of 64 bits, `hardware.Lanes`, tuples of those, and the records of
`core.records` with their lists. `module` is the way in, `functions` has the statements,
`expressions` the expressions, and `operators` and `primitives` what those are made of. Anything
else is refused with `Untranslatable`.

Where CPython raises, so does the machine code: a function returns a status beside its result.
Only two things are not checked, so the code must see to them: that an index is within its list,
and that an integer other than a `Word` fits 64 bits.
"""
