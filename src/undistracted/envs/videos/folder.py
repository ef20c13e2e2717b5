"""The user's own videos."""

import hashlib
import os
from pathlib import Path

from undistracted.envs.videos.decoding import Clip, Undecodable, cached_clip, decode
from undistracted.schema import UserError

SUFFIXES = (".mp4", ".m4v", ".mov", ".webm", ".avi", ".mkv", ".gif")
MAX_VIDEOS = 2000  # per split; at 84 pixels each can take 21 MB of cache


def listing(folder: str, split: str) -> list[Path]:
    """The videos in a folder and below it, in a fixed order. Hidden files, such as `._clip.mov`, are not."""
    root, files = Path(folder).expanduser(), list[Path]()
    if not root.is_dir():
        raise UserError(f"videos.{split}: {root} is not a folder")
    for parent, folders, names in os.walk(root, followlinks=True):
        here = Path(parent)
        inside = {here.resolve(), *(above.resolve() for above in here.parents)}  # a link may lead back up
        folders[:] = [name for name in folders if name[0] != "." and (here / name).resolve() not in inside]
        paths = (here / name for name in names if name[0] != "." and name.lower().endswith(SUFFIXES))
        files += filter(Path.is_file, paths)
        if len(files) > MAX_VIDEOS:
            raise UserError(f"videos.{split}: {root} holds more than {MAX_VIDEOS:,} videos, which is the limit")
    return sorted(files)


def gather(folder: str, size: int, split: str) -> tuple[list[Clip], list[Clip]]:
    """The clips, each once however many copies of it there are, and the videos that could not be decoded."""
    clips, skipped = {}, []
    for path in listing(folder, split):
        name = os.fsencode(path.relative_to(Path(folder).expanduser()).as_posix()).decode(errors="replace")
        with path.open("rb") as file:
            key = hashlib.file_digest(file, "sha256").hexdigest()
            file.seek(0)
            try:
                clips[key] = {"name": name} | cached_clip(key, size, lambda: decode(file, size))
            except Undecodable as error:
                skipped.append({"split": split, "name": name, "reason": str(error)})
    if not clips:
        found = f"{len(skipped)} could not be decoded" if skipped else f"no file ends in {', '.join(SUFFIXES)}"
        raise UserError(f"videos.{split}: {folder} has no usable video: {found}")
    return [clips[key] for key in sorted(clips)], skipped  # by content, so that renaming changes no run
