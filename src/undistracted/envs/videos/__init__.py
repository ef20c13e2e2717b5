"""Background videos: decoded once into a memory-mapped cache, and listed in a manifest with their hashes."""

import hashlib
import json
from pathlib import Path
from typing import Any

from undistracted.config import Videos
from undistracted.envs import SPLITS
from undistracted.envs.videos import dmc_gb, folder, kinetics, samples
from undistracted.envs.videos.decoding import Clip, cache_folder, is_cached, recipe
from undistracted.files import write_bytes
from undistracted.schema import UserError, to_dict

SHOWN = 12  # clips per split, in pictures


def _digest(values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def _splits(settings: Videos, needed: str | None) -> tuple[str, ...]:
    """Test clips of one's own can be played alone. Otherwise both are read, to see that they share no video."""
    alone = needed == "test" and settings.source == "folder" and settings.train == Videos.train
    return ("test",) if alone else SPLITS


def manifest_path(settings: Videos, size: int, needed: str | None = None) -> Path:
    """It exists once these videos have been prepared."""
    splits = _splits(settings, needed) if settings.source == "folder" else ()
    clips = [(split, clip) for split in splits for clip in folder.listing(getattr(settings, split), split)]
    # With its split, since moving a link to the other one changes nothing in the file that it points to.
    stamps = [
        (split, [(str(path.resolve()), path.stat().st_size, path.stat().st_ctime_ns) for path in clip])
        for split, clip in clips
    ]
    return cache_folder() / _digest([to_dict(settings), size, stamps, recipe()]) / "manifest.json"


def prepare(settings: Videos, size: int, needed: str | None = None) -> dict[str, Any]:
    """The manifest of the two splits at this size. Whatever the cache lacks is fetched and decoded."""
    path = manifest_path(settings, size, needed)
    if path.exists() and is_cached((manifest := json.loads(path.read_bytes()))["train"] + manifest["test"]):
        return manifest

    clips: dict[str, list[Clip]] = {"train": [], "test": [], "skipped": []}
    for split in _splits(settings, needed):
        if settings.source == "folder":
            clips[split], skipped = folder.gather(getattr(settings, split), size, split)
        elif settings.source == "kinetics":
            clips[split], skipped = kinetics.gather(settings, size, split, clips["train"], path.parent)
        else:
            source = dmc_gb if settings.source == "dmc_gb" else samples
            clips[split], skipped = source.gather(settings, size, split), []
        clips["skipped"] += skipped
    names = {clip["sha256"]: clip["name"] for clip in clips["train"]}
    if both := [(names[clip["sha256"]], clip["name"]) for clip in clips["test"] if clip["sha256"] in names]:
        raise UserError("one video is in both splits: {!r} in videos.train and {!r} in videos.test".format(*both[0]))

    digest = _digest([[clip["sha256"] for clip in clips[split]] for split in SPLITS])
    manifest = {"source": settings.source, "image_size": size, "digest": digest} | clips
    write_bytes(path, json.dumps(manifest).encode(), shared=True)
    print(describe(manifest), flush=True)
    return manifest


def to_share(settings: Videos) -> Videos:
    """The clips for pictures that others will get. DMC-GB's footage has no licence, so stand-ins take its place."""
    return Videos(clips=min(settings.clips, SHOWN)) if settings.source == "dmc_gb" else settings


def describe(manifest: dict[str, Any]) -> str:
    counts = f"{len(manifest['train'])} training and {len(manifest['test'])} test clips"
    skipped = "".join(f"\n  {clip['split']}: {clip['name']!r}: {clip['reason']}" for clip in manifest["skipped"])
    return f"Videos ({manifest['source']}): {counts}, {len(manifest['skipped'])} skipped{skipped}"


def clip_paths(manifest: dict[str, Any], split: str) -> list[Path]:
    """Each is a uint8 array (frames, size, size, 3) in NumPy's format."""
    return [cache_folder() / clip["file"] for clip in manifest[split]]
