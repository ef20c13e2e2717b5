"""The 100 `video_hard` clips of the DMControl Generalization Benchmark, which come from RealEstate10K."""

import hashlib
import io
from functools import partial
from pathlib import Path

import numpy as np

from undistracted.config import Videos
from undistracted.console import say
from undistracted.envs.videos.decoding import Clip, cache_folder, cached_clip, decode
from undistracted.envs.videos.download import open_url, retried
from undistracted.files import write_bytes

URL = (
    "https://raw.githubusercontent.com/nicklashansen/dmcontrol-generalization-benchmark/"
    "ff9c0aa8d47685ed972414c67f1b7225e37ff85e/src/env/data/video_hard"
)
HASHES = Path(__file__).with_suffix(".sha256")  # in the order of the clips' numbers
MAX_BYTES = 2_000_000  # more than the largest has


def gather(settings: Videos, size: int, split: str) -> list[Clip]:
    """Every fifth clip is a test clip. If fewer are asked for than a split has, the seed chooses them."""
    listed = [line.split() for line in HASHES.read_text().splitlines()]
    own = [entry for number, entry in enumerate(listed) if (number % 5 == 4) == (split == "test")]
    chosen = sorted(np.random.default_rng(settings.seed).permutation(len(own))[: settings.clips])
    base, clips = URL if settings.url == Videos.url else settings.url.rstrip("/"), list[Clip]()
    for sha256, name in (own[index] for index in chosen):
        clips.append({"name": name} | cached_clip(sha256, size, partial(_frames, f"{base}/{name}", sha256, size)))
        if len(clips) % 10 == 0:
            say(f"DMC-GB {split}: {len(clips)} of {len(chosen)} clips")
    return clips


def _frames(url: str, sha256: str, size: int) -> np.ndarray:
    """The file is kept, so that another size needs no network."""
    if not (path := cache_folder() / f"{sha256}.mp4").exists():
        data = retried(partial(_checked, sha256), url)
        write_bytes(path, data, shared=True)
    return decode(io.BytesIO(path.read_bytes()), size)


def _checked(sha256: str, url: str) -> bytes:
    with open_url(url) as response:
        data = response.read(MAX_BYTES)
    if hashlib.sha256(data).hexdigest() != sha256:
        raise OSError("its SHA-256 is not the pinned one")
    return data
