"""Runs a stage's notebook, with what it prints shown live."""

import logging
import sys
from pathlib import Path
from typing import Any, cast

import papermill
from jupyter_client.manager import KernelManager
from nbclient.exceptions import DeadKernelError

from undistracted.console import Tolerant, how_it_ended, on_stop, socket_folder
from undistracted.schema import UserError, unknown


def execute(source: Path, executed: Path, parameters: dict[str, str]) -> None:
    declared = papermill.inspect_notebook(source)
    for name in parameters.keys() - declared.keys():  # papermill would only warn
        raise UserError(unknown("parameter", name, declared))
    executed.parent.mkdir(parents=True, exist_ok=True)
    logging.getLogger("papermill").setLevel(logging.ERROR)
    with socket_folder() as sockets:
        # Private sockets rather than open ports, which other users of a shared machine could listen to.
        kernel, signals = KernelManager(transport="ipc", ip=f"{sockets}/kernel"), list[int]()
        kernel.client_class = "jupyter_client.asynchronous.AsyncKernelClient"
        kernel.start_kernel()
        process = cast(Any, kernel.provisioner).process

        def pass_on(number: int) -> None:
            """The kernel stops itself, so that a run has all the time it needs to save."""
            signals.append(number)
            kernel.signal_kernel(number)

        try:
            with on_stop(pass_on):
                streams = {"stdout_file": Tolerant(sys.stdout), "stderr_file": Tolerant(sys.stderr)}
                papermill.execute_notebook(source, executed, parameters, progress_bar=False, km=kernel, **streams)
        except papermill.PapermillExecutionError as error:
            if not signals:
                raise UserError(error.evalue) if error.ename == UserError.__name__ else error from None
        except DeadKernelError:
            if not signals:
                raise UserError(
                    f"the kernel of {source} {how_it_ended(process.wait())}. "
                    "Running the stage again continues from its last snapshot."
                ) from None
        finally:
            kernel.shutdown_kernel(now=True)
    if signals:
        raise KeyboardInterrupt
