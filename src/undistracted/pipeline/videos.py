"""The videos stage: fills the cache, and records which clips a study's runs will see."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from undistracted.config import Videos
from undistracted.envs import SPLITS
from undistracted.envs.videos import SHOWN, clip_paths, prepare, to_share
from undistracted.files import write_json
from undistracted.pipeline.manifest import is_gathered
from undistracted.schema import parse

MANIFESTS, FRAMES = "videos/manifest.json", "videos/frames.npz"


def videos_stage(study: Path) -> None:
    """A manifest for each set of clips that the plan needs. A gathered study trains nothing, and has them already."""
    (study / "videos").mkdir(exist_ok=True)
    if not is_gathered(study):
        needed = [(parse(Videos, x), size) for x, size in json.loads((study / "plan/videos.json").read_bytes())]
        write_json(study / MANIFESTS, [prepare(*clips) for clips in needed])
        np.savez_compressed(study / FRAMES, **_first_frames(*needed[0]) if needed else {})


def add_clips(study: Path, videos: Videos, size: int) -> None:
    """To a gathered study. Earlier manifests stay, whatever has become of their clips."""
    manifests = json.loads(path.read_bytes()) if (path := study / MANIFESTS).exists() else []
    path.parent.mkdir(exist_ok=True)
    if not manifests:
        shown = to_share(videos)
        np.savez_compressed(study / FRAMES, **_first_frames(shown, size) | {"stand_ins": shown != videos})
    new = prepare(videos, size)
    if not any(all(x[key] == new[key] for key in ("digest", "image_size")) for x in manifests):
        write_json(path, [*manifests, new])


def _first_frames(videos: Videos, size: int) -> dict[str, Any]:
    manifest = prepare(videos, size)
    frames = {x: [np.load(path, mmap_mode="r")[0] for path in clip_paths(manifest, x)[:SHOWN]] for x in SPLITS}
    return {"stand_ins": False, **frames}
