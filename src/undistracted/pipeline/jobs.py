"""A study's runs as jobs: showing, keeping and pruning them."""

from fnmatch import fnmatchcase
from pathlib import Path

from tabulate import tabulate

from undistracted.pipeline.grids import expand
from undistracted.pipeline.params import read_params
from undistracted.runs import store
from undistracted.runs.folder import SNAPSHOT, Records, remove_snapshot
from undistracted.runs.provenance import code_hash, how_code_changed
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


def keep_study(params_path: Path, only: str) -> list[str]:
    return keep_stale(jobs_of(params_path, only=only), Path("results", read_params(params_path).study, "runs"))


def keep_stale(jobs: list[Job], also: Path | None = None) -> list[str]:
    """Accept each stale run as it is, where there is no doubt which is meant. Returns a line for each."""
    lines, runs = [], Store(also)
    for job in idle(jobs):
        versions = runs.other_versions(job.config) if job.state != "not started" else []
        if job.state == "stale" and not versions:
            lines.append(f"{job.name}: not kept, since it had other clips")
        elif job.state == "stale" and len(versions) == 1:
            lines.append(f"{job.name}: {_keep(versions[0], runs)}")
        elif versions:
            folders = ", ".join(str(run.folder) for run in versions)
            lines.append(f"{job.name}: not kept, since several versions of the code trained it. Name one of {folders}")
    return lines


def keep_named(folders: list[Path]) -> list[str]:
    named, runs = [Records(folder) for folder in folders], Store()
    return [f"{run.folder}: {_keep(run, runs)}" for run in named]


def _keep(run: Records, runs: Store) -> str:
    """Accept this run, its copies and its other budgets as those of today's code. Says what was done."""
    if Records(run.folder).info["code_hash"] == code_hash(run.config):  # also if it was just kept, as another's twin
        return "its code is unchanged"
    reason, twins = how_code_changed(run), {x.folder.resolve(): x for x in [run, *runs.twins(run)]}
    if any(map(store.is_locked, twins)):
        return "not kept, since it is training"
    for twin in twins.values():
        store.keep(twin, reason)
    return f"kept, though {reason}"


def prune(jobs: list[Job], dry_run: bool) -> int:
    """Delete the snapshots of finished runs, which only a larger budget could use. Returns their bytes."""
    runs, needed = Store(), {job.run.folder for job in jobs if job.run and job.state != "finished"}
    finished = [job.run for job in jobs if job.run and job.state == "finished"]
    copies = (x for run in finished for x in runs.twins(run) if x.config.env_steps == run.config.env_steps)
    folders = {run.folder for run in copies if run.info["finished"] and not store.is_locked(run.folder)} - needed
    size = sum(path.stat().st_size for folder in folders for path in (folder / SNAPSHOT).parent.glob("*"))
    for folder in () if dry_run else folders:
        remove_snapshot(folder)
    return size
