"""The videos stage: fills the cache, and records which clips a study's runs will see."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from undistracted.config import Videos
from undistracted.envs import SPLITS
from undistracted.envs.videos import clip_paths, prepare
from undistracted.files import write_json
from undistracted.schema import parse

SHOWN = 12  # clips per split


def videos_stage(study: Path) -> None:
    """A gathered study trains nothing, and has its manifest already."""
    if not json.loads((study / "plan/study.json").read_bytes()).get("gathered"):
        write_clips(study)


def write_clips(study: Path) -> None:
    """Write a manifest for each set of clips that the plan needs, and one frame of the first set's first clips."""
    needed = json.loads((study / "plan/videos.json").read_bytes())
    manifests = [prepare(parse(Videos, videos), size) for videos, size in needed]
    (study / "videos").mkdir(exist_ok=True)
    write_json(study / "videos/manifest.json", manifests)
    frames: dict[str, Any] = {
        split: [np.load(path, mmap_mode="r")[0] for path in clip_paths(manifest, split)[:SHOWN]]
        for manifest in manifests[:1]
        for split in SPLITS
    }
    np.savez_compressed(study / "videos/frames.npz", **frames)
