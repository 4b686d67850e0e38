"""pandas takes longer to import than a short run, so it is loaded when it is first used."""

import importlib
from typing import TYPE_CHECKING


class _Pandas:
    def __getattr__(self, name: str) -> object:
        return getattr(importlib.import_module("pandas"), name)


if TYPE_CHECKING:
    import pandas as pd
else:
    pd = _Pandas()

__all__ = ["pd"]
