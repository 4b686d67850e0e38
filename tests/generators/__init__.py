"""Random models, each checked against an independent reference.

A module here that has `check(seed, compiled=False)` is a generator. The function makes one model
from the seed, and raises unless the answer is right or the error is a true, named one.
"""

import importlib
import pkgutil


def generators():
    """The `check` of each generator, by its name."""
    names = [each.name for each in pkgutil.iter_modules(__path__)]
    modules = {
        name: importlib.import_module(f"{__name__}.{name}")
        for name in names
        if not name.startswith(("_", "test_"))
    }
    return {name: module.check for name, module in modules.items() if hasattr(module, "check")}
