"""Exact results for models without chance: the flow, the whole path, and the return map."""

from .cycles import Cycle, cycle
from .flows import Flow, flow
from .paths import Path, path

__all__ = ["Cycle", "Flow", "Path", "cycle", "flow", "path"]
