"""The user's own clips: video files, and folders of frames."""

import hashlib
import os
import re
from functools import partial
from pathlib import Path

import numpy as np

from undistracted.envs.videos.decoding import MAX_FRAMES, Clip, Undecodable, cached_clip, decode, decode_frames
from undistracted.schema import UserError

SUFFIXES = (".mp4", ".m4v", ".mov", ".webm", ".avi", ".mkv", ".gif")
FRAME_SUFFIXES = (".jpg", ".jpeg", ".png")
MAX_VIDEOS = 2000  # per split; at 84 pixels each can take 21 MB of cache


def _by_number(path: Path) -> list[str | int]:
    """So that 2.jpg comes before 10.jpg."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", path.name))]


def listing(folder: str, split: str) -> list[list[Path]]:
    """Each clip's files, in a fixed order. Hidden files, such as `._clip.mov`, are none.

    Pictures are frames if there are several in a folder without videos; beside those they are thumbnails.
    """
    root, clips = Path(folder).expanduser(), list[list[Path]]()
    if not root.is_dir():
        raise UserError(f"videos.{split}: {root} is not a folder")
    for parent, folders, names in os.walk(root, followlinks=True):
        here = Path(parent)
        inside = {here.resolve(), *(above.resolve() for above in here.parents)}  # a link may lead back up
        folders[:] = [name for name in folders if name[0] != "." and (here / name).resolve() not in inside]
        files = [path for name in names if name[0] != "." and (path := here / name).is_file()]
        videos, frames = ([x for x in files if x.suffix.lower() in kind] for kind in (SUFFIXES, FRAME_SUFFIXES))
        clips += [[path] for path in videos] or [sorted(frames, key=_by_number)[:MAX_FRAMES]] * (len(frames) > 1)
        if len(clips) > MAX_VIDEOS:
            raise UserError(f"videos.{split}: {root} holds more than {MAX_VIDEOS:,} videos, which is the limit")
    return sorted(clips)


def _digest(files: list[Path]) -> str:
    digests = []
    for path in files:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests[0] if len(files) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


def _decode(files: list[Path], size: int) -> np.ndarray:
    if len(files) > 1:
        return decode_frames(files, size)
    with files[0].open("rb") as file:
        return decode(file, size)


def gather(folder: str, size: int, split: str) -> tuple[list[Clip], list[Clip]]:
    """The clips, each once however many copies of it there are, and those that could not be decoded."""
    clips, skipped = {}, []
    for files in listing(folder, split):
        path, key = files[0] if len(files) == 1 else files[0].parent, _digest(files)
        name = os.fsencode(path.relative_to(Path(folder).expanduser()).as_posix()).decode(errors="replace")
        try:
            clips[key] = {"name": name} | cached_clip(key, size, partial(_decode, files, size))
        except Undecodable as error:
            skipped.append({"split": split, "name": name, "reason": str(error)})
    if not clips:
        found = f"{len(skipped)} could not be decoded" if skipped else f"no file ends in {', '.join(SUFFIXES)}"
        raise UserError(f"videos.{split}: {folder} has no usable video or folder of frames: {found}")
    return [clips[key] for key in sorted(clips)], skipped  # by content, so that renaming changes no run
