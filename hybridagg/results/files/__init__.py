"""Runs, ensembles and sweeps as files. `docs/file-format.md` defines the format.

A file of any released version must open in every later one. So what is written is named here field
by field; when a class changes, its reader adapts, and when the format does, `VERSION` rises.
"""

from __future__ import annotations

from typing import Any

from ..ensemble import Ensemble
from ..run import Run
from ..sweeps import Sweep
from .archive import Arrays, File, reading, write
from .runs import read_run, write_run
from .studies import read_ensemble, read_sweep, write_ensemble, write_sweep

READERS = {"run": read_run, "ensemble": read_ensemble, "sweep": read_sweep}


def save(result: Run | Ensemble | Sweep, file: File) -> None:
    arrays = Arrays()
    if isinstance(result, Run):
        write(file, "run", write_run(result, arrays), arrays)
    elif isinstance(result, Ensemble):
        write(file, "ensemble", write_ensemble(result, arrays), arrays)
    else:
        write(file, "sweep", write_sweep(result, arrays), arrays)


def load(file: File) -> Any:
    """The `Run`, `Ensemble` or `Sweep` that was saved in `file`. Nothing in a file is executed.

    Raises
    ------
    ModelError
        If the file is damaged, is not one of ours, or has a newer format.

    >>> import hybridagg as ha, tempfile
    >>> cart = ha.Aggregate("cart")
    >>> cart.flow({cart.state("x", 0): 2})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ha.simulate(cart, until=10).save(f"{folder}/cart.npz")
    ...     run = ha.load(f"{folder}/cart.npz")
    >>> float(run.at(4)["x"])
    8.0
    """
    with reading(file) as (holds, content, arrays):
        return READERS[holds](content, arrays)
