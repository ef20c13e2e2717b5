"""Living with other processes: printing that outlives its reader, stop signals, exit statuses and sockets."""

import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO


class Tolerant:
    """A stream that drops its text once the reader has gone, as `tee` does on Ctrl-C, so that a run can still save."""

    def __init__(self, stream: TextIO):
        self.stream = stream

    def write(self, text: str) -> None:
        try:
            self.stream.write(text)
            self.stream.flush()
        except OSError:
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self.stream.fileno())

    def flush(self) -> None:
        """Every write does."""


def say(message: str) -> None:
    Tolerant(sys.stdout).write(f"{message}\n")


@contextmanager
def on_stop(handle: Callable[[int], None]) -> Iterator[None]:
    """Handle Ctrl-C, a request to terminate, a limit on CPU time and, unless under `nohup`, a dropped terminal."""
    numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGXCPU]
    numbers += [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    in_main = threading.current_thread() is threading.main_thread()
    previous = {n: signal.signal(n, lambda number, frame: handle(number)) for n in numbers if in_main}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def how_it_ended(status: int, hint: bool = True) -> str:
    """For a process's exit status, which is negative if a signal killed it."""
    if status >= 0:
        return f"ended with status {status}"
    cause = "most often for lack of memory" if -status == signal.SIGKILL else "`undistracted doctor` may tell why"
    return f"was killed by {signal.Signals(-status).name}" + f" ({cause})" * hint


def socket_folder() -> tempfile.TemporaryDirectory:
    """A socket's path can have about 100 bytes, which a job's own TMPDIR may use up."""
    return tempfile.TemporaryDirectory(dir=None if len(os.fsencode(tempfile.gettempdir())) < 40 else "/tmp")
