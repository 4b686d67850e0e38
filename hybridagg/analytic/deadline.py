"""SymPy can take for ever over a small problem, so every analysis runs against a deadline.

The thread that works reads the clock itself, in a trace function, and gives up only on entering a
call that is safe to leave out. Tracing slows Python down, so the main thread is asked to begin it
only once the time is up. Python has no way to ask another thread, so those trace from the start.
"""

from __future__ import annotations

import ctypes
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from ..errors import NotSolvable

DEFAULT = 10.0

SAFE_PACKAGES = ("hybridagg.", "sympy.", "scipy.", "fractions")
SAFE_IN_MPMATH = ("mpf_add", "mpf_mul")
"""Its other functions restore the precision, or are called under a bare `except`."""
UNBREAKABLE = {"<module>", "__exit__", "__del__"}
"""An import or a clean-up that is left half done would spoil later work."""


class Overdue(BaseException):
    """Not an Exception, so that SymPy's own handlers let it pass."""

    def __del__(self) -> None:
        _watch()  # raising it ended the tracing, and a bare `except` may have dropped it


class _Block(threading.local):
    """The outermost `within` that this thread is in, if any."""

    frame: FrameType | None = None
    end = 0.0


_block = _Block()


def _watch(_: object = None) -> int:
    if _block.frame is not None:
        sys.settrace(_check)
    return 0


_WATCH = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(_watch)


def _remind(seconds: float, ended: threading.Event) -> None:
    """Again and again, since whatever drops an `Overdue` may also keep it alive."""
    while not ended.wait(min(seconds, threading.TIMEOUT_MAX)):
        ctypes.pythonapi.Py_AddPendingCall(_WATCH, None)
        seconds = 0.05


def _check(frame: FrameType, *_: object) -> None:
    if time.monotonic() > _block.end and _is_safe(frame):
        raise Overdue


def _is_safe(call: FrameType) -> bool:
    module = call.f_globals.get("__name__") or ""
    known = module.startswith(SAFE_PACKAGES) or call.f_code.co_name.endswith(SAFE_IN_MPMATH)
    frame = call if known and module != __name__ else None
    while frame and frame is not _block.frame and frame.f_code.co_name not in UNBREAKABLE:
        frame = frame.f_back
    return frame is not None and frame is _block.frame


@contextmanager
def within(seconds: float, what: str) -> Iterator[None]:
    """Raise `NotSolvable` if the block takes longer. Inside another, only the outer one counts."""
    if _block.frame is not None:
        yield
        return
    tracer = sys.gettrace()
    ended = threading.Event()
    try:
        _block.end, _block.frame = time.monotonic() + seconds, sys._getframe(2)
        if threading.current_thread() is threading.main_thread():
            threading.Thread(target=_remind, args=(seconds, ended)).start()
        else:
            _watch()
        yield
    except Overdue:
        raise NotSolvable(
            f"{what} was not found within {seconds:g} s. Give a longer deadline=, or simulate."
        ) from None
    finally:
        _block.frame = None
        ended.set()
        if sys.gettrace() is not tracer:
            sys.settrace(tracer)
