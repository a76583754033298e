"""Stopping a call that is over its budget, even one that catches every error and tries again."""

import signal
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

from reward_lens.records.errors import OverBudgetError

T = TypeVar("T")
_TICK = 0.5


class _Stop(BaseException):
    """It passes through `except Exception`."""


def stoppable(call: Callable[[], T], seconds: float, overdrawn: Callable[[], bool]) -> T:
    """Raises OverBudgetError after `seconds`, or soon after `overdrawn` holds. Only the main thread can be signalled."""
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "SIGALRM"):
        return call()
    here, deadline, tracer, rung = sys._getframe(), time.monotonic() + seconds, sys.gettrace(), False

    def again(frame: FrameType, event: str, _: Any) -> Any:
        if event == "line":
            raise _Stop
        return again

    def ring(_: int, frame: FrameType | None) -> None:
        nonlocal rung
        inside = []
        while frame is not None and frame is not here:
            inside.append(frame)
            frame = frame.f_back
        if not inside or not (overdrawn() or time.monotonic() >= deadline):
            return
        # The first stop lets the call clean up. If it was caught, the next is raised again inside whatever catches it.
        if rung:
            for own in inside:
                own.f_trace = again
            sys.settrace(lambda *_: None)
        rung = True
        raise _Stop

    handler = signal.signal(signal.SIGALRM, ring)
    earlier, _ = signal.setitimer(signal.ITIMER_REAL, min(seconds, _TICK), min(max(seconds, 0.05), _TICK))
    try:
        return call()
    except _Stop:
        raise OverBudgetError(f"over budget: stopped with {seconds:g} seconds allowed") from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, earlier)
        signal.signal(signal.SIGALRM, handler)
        if rung:
            sys.settrace(tracer)
