"""SymPy can take for ever over a small problem, so every analysis runs against a deadline."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import NotSolvable

DEFAULT = 10.0


@contextmanager
def _unreported(kind: type[BaseException]) -> Iterator[None]:
    """An exception that lands in a finalizer cannot leave it, and Python would print it."""
    report = sys.unraisablehook

    def hook(unraisable: sys.UnraisableHookArgs) -> None:
        if unraisable.exc_type is not kind:
            report(unraisable)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        if sys.unraisablehook is hook:
            sys.unraisablehook = report


@contextmanager
def within(seconds: float, what: str) -> Iterator[None]:
    """Raise `NotSolvable` if the block takes longer. It works in any thread, and can be nested."""

    class Overdue(BaseException):
        """Not an Exception, so that SymPy's own handlers let it pass."""

    worker, done, lock = ctypes.c_ulong(threading.get_ident()), threading.Event(), threading.Lock()
    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc

    def watch() -> None:
        if done.wait(min(seconds, threading.TIMEOUT_MAX)):
            return
        with _unreported(Overdue):
            while not done.is_set():
                with lock:
                    if not done.is_set():
                        interrupt(worker, ctypes.py_object(Overdue))
                done.wait(0.2)

    try:
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            with lock:
                done.set()
                interrupt(worker, None)  # withdraws one that has not been raised yet
    except Overdue:
        done.set()
        raise NotSolvable(
            f"{what} was not found within {seconds:g} s. Give a longer deadline=, or simulate."
        ) from None
