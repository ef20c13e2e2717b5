"""`undistracted init`: a project folder for an installed package."""

import json
import shutil
import subprocess
from pathlib import Path

from undistracted.runs.identity import PACKAGE
from undistracted.schema import UserError

TEMPLATE = (  # pyproject.toml puts the same files into the wheel
    *("params.yaml", "dvc.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore"),
    *(".dvc/plots/*.json", "notebooks/*.ipynb", "notebooks/stages/*.ipynb", "videos/*/.gitignore"),
    *("objectives/.gitignore", "encoders/.gitignore"),
)


def init(folder: Path) -> None:
    template = PACKAGE / "template" if (PACKAGE / "template").exists() else PACKAGE.parents[1]  # or a checkout
    names = [path.relative_to(template) for pattern in TEMPLATE for path in template.glob(pattern)]
    if taken := [str(name) for name in names if (folder / name).exists()]:
        raise UserError(f"{folder} already holds {', '.join(taken)}; choose another folder")
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(template / name, folder / name)
    # Stages depend on the installed code, so that an upgrade reruns what it changes.
    pipeline = (folder / "dvc.yaml").read_text("utf-8")
    code = f"code: {json.dumps(PACKAGE.as_posix(), ensure_ascii=False)}"
    (folder / "dvc.yaml").write_text(pipeline.replace("code: src/undistracted", code), "utf-8")
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)  # DVC needs a repository
    print(f"Created {folder}. Edit params.yaml there, and run `dvc repro`.")
