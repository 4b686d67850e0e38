"""Models in the Systems Biology Markup Language."""

from __future__ import annotations

import os
from graphlib import CycleError
from pathlib import Path

from ...errors import ModelError
from ...garbage import uncollected
from ...model.aggregate import Aggregate


def read_sbml(file: str | os.PathLike[str], stochastic: bool = False) -> Aggregate:
    """The model in an SBML file of level 1, 2 or 3, gzipped or not. It needs the extra `sbml`.

    Paths are the file's ids. A species reads as it does in the file's formulas, while
    `"amount(S)"` and `"concentration(S)"` give each form. The parameter `k` inside the reaction
    `R` is `"R_k"`. With `stochastic=True` each reaction is a random event, whose hazard is its
    kinetic law.

    Raises
    ------
    ModelError
        If the file is not valid SBML, or has algebraic rules, fast reactions, flux balance or
        another package than comp that changes its mathematics.
    """
    try:
        from .builder import build
        from .document import read_document
    except ModuleNotFoundError as error:
        error.add_note('read_sbml needs libSBML. Install it with: pip install "hybridagg[sbml]"')
        raise

    path = Path(file)
    try:
        document = read_document(path)  # it owns the model, and so has to outlive `build`
        with uncollected():
            return build(document.getModel(), stochastic)
    except ModelError as error:
        cause = str(error)
    # libSBML stops checking at the first faults, which may be ones that we overlook.
    except KeyError as error:
        cause = f"it is not valid SBML, since it uses the id {error} without declaring it."
    except (CycleError, RecursionError):
        cause = "its formulas define each other in a circle, or are nested too deeply."
    raise ModelError(f"cannot read {path.name!r}: {cause}")
