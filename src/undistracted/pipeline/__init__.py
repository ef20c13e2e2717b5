"""What the stages of `dvc repro` call: planning a study, and training and evaluating its runs."""

import os
from pathlib import Path

from undistracted.config import PROJECT
from undistracted.runs.folder import INFO


def use_own_code() -> None:
    """That of this folder, unless this folder is a run's, which may be a stranger's."""
    if not Path(INFO).exists():
        os.environ[PROJECT] = str(Path.cwd())


def enter_project() -> None:
    """Work from the folder of params.yaml. JupyterLab starts a notebook in the notebook's own folder."""
    here = Path.cwd()
    os.chdir(next((folder for folder in (here, *here.parents) if (folder / "params.yaml").exists()), here))
    use_own_code()
