"""pandas takes longer to import than a short run, so it is loaded when it is first used."""

import importlib
from typing import TYPE_CHECKING


class _OnFirstUse:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> object:
        return getattr(importlib.import_module(self._module), name)


if TYPE_CHECKING:
    import pandas as pd
else:
    pd = _OnFirstUse("pandas")

__all__ = ["pd"]
