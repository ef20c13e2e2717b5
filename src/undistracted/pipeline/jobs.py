"""A study's runs as jobs: showing, keeping and pruning them."""

from fnmatch import fnmatchcase
from pathlib import Path

from tabulate import tabulate

from undistracted.envs import videos_digest
from undistracted.pipeline.grids import expand
from undistracted.pipeline.params import read_params
from undistracted.runs import store
from undistracted.runs.folder import SNAPSHOT, Records, remove_snapshot
from undistracted.runs.store import Job, Store
from undistracted.schema import UserError


def jobs_of(params_path: Path, fetch: bool = True, only: str = "*") -> list[Job]:
    """How the selected study's runs stand now. Variants with equal settings share a folder."""
    params = read_params(params_path)
    planned, own = expand(params), Path("results", params.study, "runs")
    if not (chosen := {name for name in planned if fnmatchcase(name, only)}):
        raise UserError(f"no run's name fits {only!r}; one is {next(iter(planned))!r}, and * stands for any text")
    if params.selected().gathered:
        return [Job(x, planned[x].config, "finished", own / x, Records(own / x)) for x in planned if x in chosen]
    runs, first_names = Store(also=own), dict[str, str]()
    jobs = [
        runs.find(first_names.setdefault(repr(run.config), name), run.config, fetch and name in chosen)._replace(
            name=name
        )
        for name, run in planned.items()
    ]
    claimed = {job.folder for job in jobs if job.state != "finished"}
    for i, job in enumerate(jobs):  # only one can continue a run of another budget, and none that is wanted as it is
        if job.state == "stopped" and job.run and job.run.folder != job.folder:
            if job.run.folder in claimed:
                jobs[i] = job._replace(state="not started", run=None)
            claimed.add(job.run.folder)
    return [job for job in jobs if job.name in chosen]


def status_table(jobs: list[Job]) -> str:
    rows = []
    for name, config, state, folder, run, reason in jobs:
        steps = f"{run.info['env_steps'] if run else 0:,} of {config.env_steps:,}"
        rows.append((name, state, steps, run.folder if run else folder if folder.exists() else "", reason))
    return tabulate(rows, ("Run", "State", "Saved steps", "Folder", "Reason"), disable_numparse=True)


def status_list(jobs: list[Job]) -> list[dict[str, str]]:
    """For programs: each run is finished, failed, stale or unfinished, and the reason says how far."""
    rows = [{"name": job.name, "state": job.state, "reason": job.reason} for job in jobs]
    settled = ("finished", "failed", "stale")
    return [x if x["state"] in settled else x | {"state": "unfinished", "reason": x["state"]} for x in rows]


def idle(jobs: list[Job]) -> list[Job]:
    """Those that nobody has done or is working on, once each."""
    return list({job.folder: job for job in reversed(jobs) if job.state in store.IDLE}.values())[::-1]


def keep_stale(jobs: list[Job]) -> list[str]:
    """Accept the stale runs as they are. Returns a line for each."""
    lines, runs, done = [], Store(), set[Path]()
    for job in jobs:
        if job.state != "stale" or not job.run:
            continue
        twins = {run.folder: run for run in [job.run, *runs.twins(job.run)] if run.folder not in done}
        if job.run.info["videos"] != videos_digest(job.config) or any(map(store.is_locked, twins)):
            lines.append(f"{job.name}: not kept, since it is training or had other clips")
            continue
        for run in twins.values():
            store.keep(run, job.reason)
        done |= twins.keys()
        lines.append(f"{job.name}: kept, though {job.reason}")
    return lines


def prune(jobs: list[Job], dry_run: bool) -> int:
    """Delete the snapshots of finished runs, which only a larger budget could use. Returns their bytes."""
    runs, needed = Store(), {job.run.folder for job in jobs if job.run and job.state != "finished"}
    twins = (run for job in jobs if job.run and job.state == "finished" for run in runs.twins(job.run))
    folders = {run.folder for run in twins if run.info["finished"] and not store.is_locked(run.folder)} - needed
    size = sum(path.stat().st_size for folder in folders for path in (folder / SNAPSHOT).parent.glob("*"))
    for folder in () if dry_run else folders:
        remove_snapshot(folder)
    return size
