"""Ctrl-C: end the run between two instants if that comes soon, and otherwise where it is."""

from __future__ import annotations

import _thread
import signal
import threading
from collections.abc import Callable

PATIENCE = 0.4
"""Seconds to wait for the end of an instant."""


class Interrupts:
    def __init__(self, end_batch: Callable[[], None]) -> None:
        self.end_batch = end_batch
        self.reminder: threading.Timer | None = None
        self.installed = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )

    def __enter__(self) -> Interrupts:
        if self.installed:
            signal.signal(signal.SIGINT, self._handle)
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self.reminder is not None:
            self.reminder.cancel()
        if self.installed:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if kind is None:
            self.check()

    def check(self) -> None:
        if self.reminder is not None:
            raise KeyboardInterrupt

    def _handle(self, *_: object) -> None:
        self.end_batch()
        if self.reminder is not None:
            self.reminder.cancel()
            raise KeyboardInterrupt
        self.reminder = threading.Timer(PATIENCE, _thread.interrupt_main)
        self.reminder.start()
