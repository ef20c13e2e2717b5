"""Training one run of a study, from its folder under .state/ into the store."""

import shutil
import sys
from pathlib import Path

from undistracted.config import Config
from undistracted.envs import videos_digest
from undistracted.runs import store
from undistracted.runs.folder import Records, read_config, write_config
from undistracted.runs.provenance import code_hash
from undistracted.runs.store import FAILURE, Job, Store
from undistracted.schema import UserError
from undistracted.training.loop import train

PLANNED, IDENTITY = "planned.yaml", "planned.txt"


def _identity(config: Config) -> str:
    return f"{code_hash(config)} {videos_digest(config)}"


def prepare(job: Job) -> None:
    """Leave in its folder all that `work` needs. A finished, shorter run that it continues stays in the store."""
    if job.state == "stopped" and job.run and job.run.folder != job.folder:
        if job.run.info["finished"]:
            store.publish(job.run)
        shutil.rmtree(job.folder, ignore_errors=True)  # an attempt that never began
        job.run.folder.rename(job.folder)
    write_config(job.folder / PLANNED, job.config)
    (job.folder / IDENTITY).write_text(_identity(job.config))
    (job.folder / FAILURE).unlink(missing_ok=True)


def work(folder: Path) -> Records:
    """Train the run that is planned in a folder, and leave the cause there if it fails."""
    try:
        config = read_config(folder / PLANNED)
        if (folder / IDENTITY).read_text() != _identity(config):
            raise UserError("the training code or the videos changed after this run was launched")
        return store.publish(train(config, folder))
    except Exception as error:
        (folder / FAILURE).write_text(f"{type(error).__name__}: {error}", "utf-8")
        raise


def train_stage(config: Config, out: Path) -> Records:
    """Find, continue or train a run, and copy its records to `out`."""
    job = Store().find(out.name, config)
    if job.state != "finished":
        prepare(job)
    return store.copy_records(Records(job.folder) if job.state == "finished" else work(job.folder), out)


if __name__ == "__main__":
    work(Path(sys.argv[1]))
