"""The plan stage: checks a study, and writes one resolved config per run and a manifest."""

import json
import shutil
from pathlib import Path

from undistracted.config import Config, Videos
from undistracted.envs import SPLITS, env_of
from undistracted.envs.tasks import find_task
from undistracted.envs.videos.folder import listing
from undistracted.pipeline.grids import Planned, expand
from undistracted.pipeline.manifest import is_gathered, write_manifest
from undistracted.pipeline.params import Params, read_params
from undistracted.runs.folder import Records, config_text
from undistracted.runs.identity import own_files
from undistracted.schema import UserError, differences, unknown


def write_plan(params_path: Path, results: Path) -> tuple[Path, dict[str, Config]]:
    """The study's folder, and its runs' configs by name."""
    folder, runs = plan_stage(params_path, results)
    return folder, {name: run.config for name, run in runs.items()}


def plan_stage(params_path: Path, results: Path) -> tuple[Path, dict[str, Planned]]:
    """Everything is checked before anything is written."""
    params = read_params(params_path)
    study, folder, runs = params.selected(), results / params.study, expand(params)
    if study.gathered:
        runs = _gathered(folder, runs)
    elif is_gathered(folder):
        raise UserError(f"{folder} holds gathered runs. Give the study another name, or `gathered: true`.")
    else:
        _try_tasks([run.config for run in runs.values()])
    included = _included(params, results, runs)

    plan, more = folder / "plan", {"include": study.include, "baseline": study.baseline}
    plan.mkdir(parents=True, exist_ok=True)
    for name, run in () if study.gathered else runs.items():
        (plan / f"{name}.yaml").write_text(config_text(run.config))
    write_manifest(plan, params.study, runs, **{"gathered": True} if study.gathered else more)
    own = {path for run in runs.values() for path in own_files(run.config).values()}
    _watch(folder / "watched", sorted(own) + included, study.videos)
    steps = sum(run.config.env_steps for run in runs.values())
    print(f"Study {params.study}: {len(runs)} runs, {steps:,} environment steps in all")
    return folder, runs


def _gathered(folder: Path, planned: dict[str, Planned]) -> dict[str, Planned]:
    """The runs that are there, if they are those that params.yaml describes."""
    advice = f"To train these runs, select a study with `base: {folder.name}`."
    if not is_gathered(folder):
        raise UserError(f"{folder} holds no gathered runs; a checkout has the recorded ones. {advice}")
    there = [run["name"] for run in json.loads((folder / "plan/study.json").read_bytes())["runs"]]
    if odd := set(there) ^ planned.keys():
        raise UserError(f"{min(odd)} is in only one of params.yaml and {folder}. {advice}")
    stored = {name: Records(folder / "runs" / name).config for name in planned}
    for name, config in stored.items():
        if changed := [key for key in differences(config, planned[name].config) if not key.startswith("runtime.")]:
            raise UserError(f"{name} was recorded with another {changed[0]} than params.yaml gives it. {advice}")
    return {name: planned[name]._replace(config=config) for name, config in stored.items()}


def _try_tasks(configs: list[Config]) -> None:
    """Open what a user may have got wrong: each environment but dm_control's, and each folder of clips."""
    for config in {(x.task, x.env): x for x in configs if find_task(x.task).suite != "control"}.values():
        with env_of(config) as env:
            if config.continuous_only and not env.action_space.shape:
                raise UserError(f"{config.method} needs continuous actions, and those of {config.task} are discrete")
    for videos in {config.videos for config in configs if config.videos.source == "folder"}:
        for split in SPLITS:
            if not listing(getattr(videos, split), split):
                raise UserError(f"videos.{split}: {getattr(videos, split)} holds no video or folder of frames")


def _included(params: Params, results: Path, runs: dict[str, Planned]) -> list[Path]:
    """The files that change when an included study does."""
    study, files, variants = params.selected(), list[Path](), {run.variant for run in runs.values()}
    for name in study.include:
        if (manifest := results / name / "plan/study.json").exists():
            variants |= {run["variant"] for run in json.loads(manifest.read_bytes())["runs"]}
            files += filter(Path.exists, (manifest, results / name / "evaluated.json"))
        elif name in params.studies:
            print(f"The study {name} is not in {results}, so the report goes without it.")
            variants.add(study.baseline or "")
        else:
            raise UserError(f"include: {unknown('study', name, params.studies)}")
    if study.baseline and study.baseline not in variants:
        raise UserError(f"baseline: {unknown('variant', study.baseline, variants)}")
    return files


def _watch(folder: Path, files: list[Path], videos: Videos) -> None:
    """dvc.yaml cannot list files that only the plan knows, or expand a `~`. So DVC watches them through these links."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for i, path in enumerate(files):
        (folder / f"{i}-{path.name}").symlink_to(path.resolve())
    for split in SPLITS:
        (link := folder.with_name("clips") / split).parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        if videos.source == "folder" and (own := Path(getattr(videos, split)).expanduser()).is_dir():
            link.symlink_to(own.resolve())
        else:
            link.write_text(f"The clips come from {videos.source}.\n")
