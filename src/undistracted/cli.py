"""The `undistracted` command. Each subcommand imports only what it needs."""

import argparse
import atexit
import csv
import gc
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any, cast

from undistracted.pipeline import use_own_code
from undistracted.schema import UserError

NAMED = ("task", "background", "method", "scale", "seed")  # in the name of a run's folder


def _train(args: argparse.Namespace) -> None:
    from undistracted.compose import combinations, compose, parse_overrides, parse_sweeps
    from undistracted.training.loop import train

    if args.multirun:
        values = parse_sweeps(args.overrides)
    else:
        values = {key: [x] for key, x in parse_overrides(args.overrides).items()}
    (out,), runs = values.pop("out", [None]), {}
    for settings in combinations(values):
        config = compose(settings)
        swept = (f"{key}={x}" for key, x in settings.items() if len(values[key]) > 1 and key not in NAMED)
        name = re.sub(r"[^\w.=-]", "_", "-".join([config.name, *swept]))
        runs[Path(out or "results/runs", name if args.multirun or not out else "").expanduser()] = config
    failed = []
    for folder, config in runs.items():
        try:
            print(f"The run is in {train(config, folder).folder}")
        except UserError as error:  # such as a seed that diverges
            if len(runs) == 1:
                raise
            print(f"error: {error}", file=sys.stderr)
            failed.append(folder.name)
    if failed:
        raise UserError(f"{', '.join(failed)} failed")


def _trained(args: argparse.Namespace) -> Any:
    from undistracted.compose import parse_overrides
    from undistracted.evaluation.agent import load_run

    return load_run(args.run).under(**parse_overrides(args.overrides))


def _evaluate(args: argparse.Namespace) -> None:
    with redirect_stdout(sys.stderr):  # of videos being prepared
        returns = _trained(args).evaluate(args.episodes)
    _show({"returns": returns, "mean": fmean(returns), "std": pstdev(returns)}, args.json)


def _video(args: argparse.Namespace) -> None:
    episode = _trained(args).video(args.out, args.seed)
    print(f"{args.out} shows an episode with a return of {episode.stats['reward']:.1f}")


def _score(args: argparse.Namespace) -> None:
    from undistracted.analysis.crafter_scores import score_logs

    _show(score_logs(args.paths, args.budget), args.json)


def _bench(args: argparse.Namespace) -> None:
    from undistracted.benchmark.measure import bench
    from undistracted.compose import compose, parse_overrides

    _show(bench(compose({"scale": "paper"} | parse_overrides(args.overrides)), args.seconds), args.json)


@contextmanager
def _briefly() -> Iterator[None]:
    """For commands that are mostly torch's import, a quarter of which is looking for garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.unfreeze)  # or triton lists its frozen objects as leaks


@_briefly()
def _plan(args: argparse.Namespace) -> None:
    from undistracted.benchmark.cost import Cost, estimate, forecast
    from undistracted.pipeline.manifest import is_gathered
    from undistracted.pipeline.plan import plan_stage

    folder, runs = plan_stage(args.params, args.results)
    if is_gathered(folder):
        return
    costs = [estimate(name, run.variant, run.config) for name, run in runs.items()]
    with (folder / "costs.csv").open("w", newline="") as file:
        rows = ([f"{x:.3g}" if isinstance(x, float) else x for x in cost] for cost in costs)
        csv.writer(file).writerows([Cost._fields, *rows])
    print(f"{forecast(costs)}\nEach run's estimate is in {folder / 'costs.csv'}.")


def _gather(args: argparse.Namespace) -> None:
    from undistracted.pipeline.gather import gather

    gather(args.runs, args.into, args.episodes, args.weights, args.variant)


def _launch(args: argparse.Namespace) -> None:
    from undistracted.pipeline.jobs import idle, jobs_of, status_table

    jobs = jobs_of(args.params, not args.dry_run, args.only)
    if args.dry_run:
        print("\n".join(job.name for job in idle(jobs)) or "Nothing is left to train.")
        return
    if args.slurm is None:
        from undistracted.pipeline.launch import launch_here

        launch_here(jobs, args.jobs)
    else:
        from undistracted.pipeline.slurm import launch_on_slurm

        launch_on_slurm(jobs, args.slurm)
    print(status_table(jobs := jobs_of(args.params, False, args.only)))
    if failed := [job.name for job in jobs if job.state == "failed"]:
        raise UserError(f"{', '.join(failed)} failed. The same command tries again.")


@_briefly()
def _status(args: argparse.Namespace) -> None:
    from undistracted.pipeline.jobs import jobs_of, status_list, status_table

    jobs = jobs_of(args.params, False, args.only)
    print(json.dumps(status_list(jobs)) if args.json else status_table(jobs))


def _keep(args: argparse.Namespace) -> None:
    from undistracted.pipeline.jobs import keep_named, keep_study

    lines = keep_named(args.runs) if args.runs else keep_study(args.params, args.only)
    print("\n".join(lines) or "No run is stale.")


def _prune(args: argparse.Namespace) -> None:
    from undistracted.pipeline.jobs import jobs_of, prune

    size = prune(jobs_of(args.params, False, args.only), args.dry_run)
    print(f"{'It would free' if args.dry_run else 'Freed'} {size / 1e9:.2f} GB of finished runs' snapshots.")


def _stage(args: argparse.Namespace) -> None:
    from undistracted.pipeline import stages

    (stages.train if args.name == "train" else stages.evaluate)()


def _doctor(args: argparse.Namespace) -> None:
    from undistracted.doctor import examine

    if not examine():
        sys.exit(1)


def _init(args: argparse.Namespace) -> None:
    from undistracted.pipeline.project import init

    init(args.folder)


def _notebook(args: argparse.Namespace) -> None:
    # jsonschema would import this, which builds parsers for longer than all else takes. nbformat never uses them.
    cast(dict, sys.modules).setdefault("rfc3987_syntax", None)
    from undistracted.pipeline.notebooks import execute

    execute(args.source, args.executed, dict(word.partition("=")[::2] for word in args.parameters))


def _show(values: dict[str, Any], as_json: bool) -> None:
    def text(value: Any) -> str:
        if isinstance(value, list):
            return ", ".join(map(text, value))
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    print(json.dumps(values) if as_json else "\n".join(f"{k:22} {text(v)}" for k, v in values.items()))


def _count(text: str) -> int:
    if not 1 <= float(text) < float("inf"):
        raise argparse.ArgumentTypeError("should be 1 or more")
    return int(float(text))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("undistracted", description="World models that ignore what does not matter.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(function: Any, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(function.__name__.lstrip("_"), help=summary, description=summary)
        sub.set_defaults(function=function)
        return sub

    def on_runs(function: Any, summary: str) -> argparse.ArgumentParser:
        sub = command(function, summary)
        sub.add_argument("--params", type=Path, default=Path("params.yaml"))
        sub.add_argument("--only", default="*", metavar="PATTERN", help="runs whose names fit, as in 'crafter-*-0'")
        return sub

    command(_doctor, "Check this machine by using each part that a run needs, and say how to mend what fails.")
    sub = command(_train, "Train one run. The same command again resumes it.")
    sub.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="method, task, scale, seed, out, ...")
    sub.add_argument("-m", "--multirun", action="store_true", help="a run for each value, as in seed=0,1,2")
    elsewhere = "other surroundings: background, videos.test, env.camera_jitter, ..."
    sub = command(_evaluate, "Score a trained agent, with its own settings unless they are overridden.")
    sub.add_argument("run", type=Path, metavar="RUN")
    sub.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help=elsewhere)
    sub.add_argument("--episodes", type=_count, default=10, help="default: 10")
    sub.add_argument("--json", action="store_true")
    sub = command(_video, "Film a trained agent, beside what it keeps of each frame and what it imagines.")
    sub.add_argument("run", type=Path, metavar="RUN")
    sub.add_argument("out", type=Path, metavar="OUT", help="an .mp4 or a .gif")
    sub.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help=elsewhere)
    sub.add_argument("--seed", type=int, default=0, help="which episode")
    sub = command(_score, "The Crafter score of any implementation's logs.")
    sub.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="a stats.jsonl per seed, or folders that hold them"
    )
    sub.add_argument("--budget", type=_count, default=1_000_000, help="steps to score (default: 1e6)")
    sub.add_argument("--json", action="store_true")
    sub = command(_bench, "Time updates, acting and environments, by default with the paper's batch.")
    sub.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="method, size, runtime.device, ...")
    sub.add_argument("--seconds", type=float, default=10, help="time spent on each measurement")
    sub.add_argument("--json", action="store_true")
    sub = command(_plan, "Check params.yaml and write one config per run of its study.")
    sub.add_argument("--params", type=Path, default=Path("params.yaml"))
    sub.add_argument("--results", type=Path, default=Path("results"))
    sub = on_runs(_launch, "Train the study's unfinished runs side by side. `dvc repro` then adopts them.")
    sub.add_argument("--dry-run", action="store_true", help="only list the runs that it would train")
    where = sub.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=_count, help="runs at a time (default: one per GPU, or else per core)")
    where.add_argument("--slurm", nargs="*", metavar="KEY=VALUE", help="queue them: partition, time, gres, ...")
    sub = on_runs(_status, "Show the state of each run of the study.")
    sub.add_argument("--json", action="store_true")
    sub = on_runs(_keep, "Accept the study's stale runs as they are, so that they are not trained again.")
    sub.add_argument("runs", nargs="*", type=Path, metavar="RUN", help="keep these run folders instead")
    sub = on_runs(_prune, "Delete the snapshots of the study's finished runs, which then cannot be extended.")
    sub.add_argument("--dry-run", action="store_true", help="only say how much that would free")
    sub = command(_gather, "Evaluate finished runs and add them to a study that the notebooks can open.")
    sub.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    sub.add_argument("--into", type=Path, required=True, metavar="DIR")
    sub.add_argument("--episodes", type=_count, default=30, help="played by each final policy (default: 30)")
    sub.add_argument("--weights", choices=("float32", "float16", "none"), default="float32", help="how they are kept")
    sub.add_argument("--variant", help="the runs' name in figures (default: their method)")
    sub = command(_init, "Make a project folder in which `dvc repro` runs.")
    sub.add_argument("folder", type=Path, metavar="DIR")
    sub = command(_stage, "What `dvc repro` calls to train or evaluate the study's runs.")
    sub.add_argument("name", choices=("train", "evaluate"))
    sub = command(_notebook, "Execute a notebook with papermill, showing what it prints.")
    sub.add_argument("source", type=Path)
    sub.add_argument("executed", type=Path)
    sub.add_argument("parameters", nargs="*", metavar="NAME=TEXT")
    return parser


def main(argv: list[str] | None = None) -> None:
    args, rest = _parser().parse_known_args(argv)
    if rest and not (hasattr(args, "overrides") and all("=" in word and word[0] != "-" for word in rest)):
        _parser().error(f"unrecognized arguments: {' '.join(rest)}")
    vars(args).get("overrides", []).extend(rest)  # those that follow an option
    use_own_code()
    try:
        args.function(args)
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
