"""What the stages of `dvc repro` call: planning a study, running notebooks, and keeping runs."""

import os
from pathlib import Path


def enter_project() -> None:
    """Work from the folder of params.yaml. JupyterLab starts a notebook in the notebook's own folder."""
    here = Path.cwd()
    os.chdir(next((folder for folder in (here, *here.parents) if (folder / "params.yaml").exists()), here))
