"""Runs a stage's notebook, with what it prints shown live."""

import logging
import signal
import sys
import tempfile
from pathlib import Path

import papermill
from jupyter_client.manager import KernelManager
from nbclient.exceptions import DeadKernelError

from undistracted.schema import UserError, unknown


def execute(source: Path, executed: Path, parameters: dict[str, str]) -> None:
    declared = papermill.inspect_notebook(source)
    for name in parameters.keys() - declared.keys():  # papermill would only warn
        raise UserError(unknown("parameter", name, declared))
    executed.parent.mkdir(parents=True, exist_ok=True)
    logging.getLogger("papermill").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as sockets:
        # Private sockets rather than open ports, which other users of a shared machine could listen to.
        kernel, signals = KernelManager(transport="ipc", ip=f"{sockets}/kernel"), list[int]()
        kernel.client_class = "jupyter_client.asynchronous.AsyncKernelClient"
        kernel.start_kernel()

        def pass_on(number: int, frame: object) -> None:
            """The kernel stops itself, so that a run has all the time it needs to save."""
            signals.append(number)
            kernel.signal_kernel(number)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, pass_on)
        try:
            streams = {"stdout_file": sys.stdout, "stderr_file": sys.stderr}
            papermill.execute_notebook(source, executed, parameters, progress_bar=False, km=kernel, **streams)
        except papermill.PapermillExecutionError as error:
            if not signals:
                raise UserError(error.evalue) if error.ename == UserError.__name__ else error from None
        except DeadKernelError:
            if not signals:
                raise UserError(
                    f"the kernel of {source} died, most often for lack of memory. "
                    "Running the stage again continues from its last snapshot."
                ) from None
        finally:
            kernel.shutdown_kernel(now=True)
    if signals:
        raise KeyboardInterrupt
