"""Video files to uint8 frames, and the cache that holds them."""

import os
from collections.abc import Callable
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import platformdirs
from PIL import Image, ImageOps

from undistracted.files import replacing
from undistracted.fingerprint import fingerprint
from undistracted.schema import UserError

MAX_FRAMES = 1000  # later frames are not read
MAX_PIXELS = 8192 * 4352  # 8K; the decoder refuses larger frames
CONTAINERS = "mov,matroska,avi,gif"  # others, such as playlists, could name further files or addresses

type Clip = dict[str, Any]  # an entry of the manifest


class Undecodable(Exception):
    pass


def cache_folder() -> Path:
    return Path(os.environ.get("UNDISTRACTED_CACHE") or platformdirs.user_cache_dir("undistracted")) / "videos"


@cache
def recipe() -> str:
    """Stands for the code that cuts and decodes clips, so that the cache never serves what other code made."""
    files = (Path(__file__), Path(__file__).with_name("samples.py"))
    return "".join(fingerprint(file.read_bytes())[0][:6] for file in files)


def decode(file: IO[bytes], size: int | None) -> np.ndarray:
    """Upright RGB frames (N, H, W, 3), area-averaged to `size` squared if that is given."""
    try:
        import av  # only here, so that a node whose clips are all cached needs none
    except ImportError:
        raise UserError("these clips are not in the cache, and decoding them needs PyAV: pip install av") from None
    try:
        with av.open(file, "r", container_options={"format_whitelist": CONTAINERS}) as video:
            if not video.streams.video or video.streams.video[0].codec_context is None:
                raise Undecodable("it has no video stream that can be read")
            stream = video.streams.video[0]
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            scaler, frames = av.video.reformatter.VideoReformatter(), []
            for frame in islice(video.decode(stream), MAX_FRAMES):
                pixels = scaler.reformat(frame, size, size, "rgb24", interpolation="AREA").to_ndarray()
                frames.append(_upright(pixels, frame.side_data.get("DISPLAYMATRIX")).copy())
    except (av.FFmpegError, OSError) as error:
        raise Undecodable(error.strerror) from None
    if not frames:
        raise Undecodable("it has no frames")
    return np.stack(frames)


def _upright(pixels: np.ndarray, display_matrix: Any) -> np.ndarray:
    """FFmpeg's matrix shows the pixel (x, y) at (a x + c y, b x + d y). It may mirror as well as turn."""
    if display_matrix is None:
        return pixels
    a, b, _, c, d = np.frombuffer(bytes(display_matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def decode_frames(files: list[Path], size: int) -> np.ndarray:
    """The same, from a picture for each frame."""
    frames = []
    for path in files:
        try:
            with Image.open(path, formats=("JPEG", "PNG")) as picture:
                if picture.width * picture.height > MAX_PIXELS:
                    raise Undecodable(f"{path.name} is larger than 8K")
                upright = ImageOps.exif_transpose(picture).convert("RGB")
                frames.append(np.array(upright.resize((size, size), Image.Resampling.BOX)))
        except (OSError, Image.DecompressionBombError) as error:
            raise Undecodable(f"{path.name}: {error}") from None
    return np.stack(frames)


def cached_clip(key: str, size: int, frames: Callable[[], np.ndarray]) -> Clip:
    """The manifest's entry for the clip with this hash. `frames` is called only if it is not cached."""
    path = cache_folder() / f"{key}-{size}-{recipe()}.npy"
    if not path.exists():
        with replacing(path, shared=True) as file:
            np.save(file, frames())
    return {"sha256": key, "file": path.name, "frames": len(np.load(path, mmap_mode="r"))}


def is_cached(clips: list[Clip]) -> bool:
    return all((cache_folder() / clip["file"]).exists() for clip in clips)
