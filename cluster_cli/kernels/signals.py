"""Ctrl-C and SIGTERM end a run by raising an exception, which Python drops if it arises in a callback from C."""

import os
import signal
import sys
import threading

_TERMINATED = 128 + signal.SIGTERM
_RETRY = 0.01  # seconds, in which to leave the callback


def unwind_on_signals() -> None:
    """A scheduler's time limit then unwinds like Ctrl-C, which removes unfinished files."""
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(_TERMINATED))
    sys.unraisablehook = _resend_dropped_signal


def _resend_dropped_signal(dropped: "sys.UnraisableHookArgs") -> None:
    """Finalisers and weak references' callbacks run anywhere, and one follows every import."""
    if isinstance(dropped.exc_value, KeyboardInterrupt | SystemExit):
        number = signal.SIGINT if isinstance(dropped.exc_value, KeyboardInterrupt) else signal.SIGTERM
        threading.Timer(_RETRY, os.kill, (os.getpid(), number)).start()
    else:
        sys.__unraisablehook__(dropped)
