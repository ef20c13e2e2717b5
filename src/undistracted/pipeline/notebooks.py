"""Runs a stage's notebook, with what it prints shown live."""

import logging
import sys
from pathlib import Path

import papermill
from nbclient.exceptions import DeadKernelError

from undistracted.schema import UserError, unknown


def execute(source: Path, executed: Path, parameters: dict[str, str]) -> None:
    declared = papermill.inspect_notebook(source)
    for name in parameters.keys() - declared.keys():  # papermill would only warn
        raise UserError(unknown("parameter", name, declared))
    executed.parent.mkdir(parents=True, exist_ok=True)
    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        papermill.execute_notebook(
            source, executed, parameters, progress_bar=False, stdout_file=sys.stdout, stderr_file=sys.stderr
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == UserError.__name__:
            raise UserError(error.evalue) from None
        raise
    except DeadKernelError:
        raise UserError(
            f"the kernel of {source} died, most often for lack of memory. "
            "Running the stage again continues from its last snapshot."
        ) from None
