"""The videos stage: fills the cache, and records which clips a study's runs will see."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from undistracted.config import Videos
from undistracted.envs import SPLITS
from undistracted.envs.videos import SHOWN, clip_paths, prepare, to_share
from undistracted.files import write_json
from undistracted.schema import parse


def videos_stage(study: Path) -> None:
    """A gathered study trains nothing, and has its manifest already."""
    if not json.loads((study / "plan/study.json").read_bytes()).get("gathered"):
        write_clips(study)


def write_clips(study: Path, shared: bool = False) -> None:
    """Write a manifest for each set of clips that the plan needs, and one frame of the first set's first clips."""
    needed = [(parse(Videos, videos), size) for videos, size in json.loads((study / "plan/videos.json").read_bytes())]
    (study / "videos").mkdir(exist_ok=True)
    write_json(study / "videos/manifest.json", [prepare(*clips) for clips in needed])
    frames: dict[str, Any] = {}
    for videos, size in needed[:1]:
        manifest = prepare(shown := to_share(videos) if shared else videos, size)
        frames = {x: [np.load(path, mmap_mode="r")[0] for path in clip_paths(manifest, x)[:SHOWN]] for x in SPLITS}
        frames["stand_ins"] = shown != videos
    np.savez_compressed(study / "videos/frames.npz", **frames)
