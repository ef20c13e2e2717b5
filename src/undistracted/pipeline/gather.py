"""`undistracted gather`: finished runs from anywhere, as a study that the figures and notebooks can open."""

import gzip
import json
import re
import shutil
from pathlib import Path
from typing import Any, cast

from safetensors.torch import load_file, save_file

from undistracted.compose import choices
from undistracted.evaluation.agent import Run, load_run
from undistracted.evaluation.final import evaluate
from undistracted.pipeline.grids import Planned
from undistracted.pipeline.manifest import write_manifest
from undistracted.pipeline.params import Name
from undistracted.pipeline.videos import add_clips
from undistracted.runs.folder import CONFIG, INFO, LOGS, WEIGHTS, Records, log_path
from undistracted.schema import UserError, differences, parse


def _listed(study: Path) -> dict[str, str]:
    """The variants of the runs that are there already."""
    if not (path := study / "plan/study.json").exists():
        if study.exists() and any(study.iterdir()):
            raise UserError(f"{study} is not empty and holds no study; choose another folder")
        return {}
    manifest = json.loads(path.read_bytes())
    if not manifest.get("gathered"):
        raise UserError(f"{study} is built by `dvc repro`; choose another folder")
    return {run["name"]: run["variant"] for run in manifest["runs"]}


def _name(run: Run, variant: str) -> str:
    config = run.config
    scene = config.task if config.task == "crafter" else f"{config.task}-{config.background}"
    return re.sub(r"[^\w-]", "_", f"{scene}-{variant}-{config.seed}")


def _family(name: str) -> str:
    """A run's name without its seed."""
    return name.rpartition("-")[0]


def _other_origins(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    """What differs beside two runs' settings. The hashes of runs without `own_code` change with any comment."""
    comparable = "own_code" in first and "own_code" in second
    keys = {"videos": "its clips"} | ({"code_hash": "its code"} if comparable else {})
    return [text for key, text in keys.items() if first[key] != second[key]]


def _copy(run: Run, folder: Path, weights: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in LOGS:
        if (path := log_path(run.folder, name)).suffix == ".gz":
            shutil.copyfile(path, folder / path.name)
        else:
            (folder / f"{name}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    if weights != "none":
        tensors = load_file(run.folder / WEIGHTS)
        halved = {key: x.half() for key, x in tensors.items() if x.is_floating_point() and weights == "float16"}
        save_file(tensors | halved, folder / WEIGHTS)
    for name in (CONFIG, INFO):
        shutil.copyfile(run.folder / name, folder / name)


def gather(folders: list[Path], study: Path, episodes: int, weights: str, variant: str | None = None) -> None:
    variants, added = _listed(study), dict[str, Run]()
    known = {name: Records(study / "runs" / name) for name in variants}
    for run in map(load_run, folders):  # everything is checked before anything is written
        own = parse(cast(type[str], Name), variant or run.config.method, "variant")
        name = _name(run, own)
        if own != run.config.method and own in choices("method"):
            raise UserError(f"{run.folder} is a run of {run.config.method}, and {own} is another method's name")
        if not run.info["finished"]:
            raise UserError(f"{run.folder} has not finished")
        if name in known:
            raise UserError(f"{study} would hold {name} twice; name the other settings with --variant")
        for other in (x for x in known if _family(x) == _family(name)):
            changed = [
                k for k in differences(known[other].config, run.config) if not k.startswith(("seed", "runtime."))
            ]
            changed += _other_origins(known[other].info, run.info)
            if changed:
                raise UserError(f"{run.folder} differs from {other} in {changed[0]}; name it with --variant")
        run.check_clips()
        run.make_env().close()
        run.check_code("encoders")
        added[name], known[name], variants[name] = run, run, own

    (study / "plan").mkdir(parents=True, exist_ok=True)

    def publish() -> None:
        done = {name: Planned(variants[name], known[name].config) for name in sorted(known) if name not in added}
        write_manifest(study / "plan", study.resolve().name, done, gathered=True)

    publish()
    for name, run in list(added.items()):
        print(f"{name}:", flush=True)
        siblings = (x for x in known if x not in added and _family(x) == _family(name))
        illustrated = any((study / "evaluation" / x / "pictures.npz").exists() for x in siblings)
        evaluate(run, study / "evaluation" / name, episodes, shared=True)
        if illustrated:  # figures show one seed's
            (study / "evaluation" / name / "pictures.npz").unlink()
        if run.config.background != "standard":
            add_clips(study, run.trusted_config().videos, run.config.env.image_size)
        _copy(added.pop(name), study / "runs" / name, weights)
        publish()
