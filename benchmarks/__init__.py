"""Time hybridagg against its peers at matched accuracy: ``python -m benchmarks --help``."""

import os

# The thread pools read these when NumPy and Numba are first imported.
for _library in ("MKL", "NUMBA", "OMP", "OPENBLAS"):
    os.environ[f"{_library}_NUM_THREADS"] = "1"
