"""Kinetics-400 clips of random classes, streamed from the heads of the CVD Foundation's archives."""

import csv
import hashlib
import http.client
import io
import json
import re
import tarfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from undistracted.config import Videos
from undistracted.envs.videos.decoding import Clip, Undecodable, cached_clip, decode, is_cached
from undistracted.envs.videos.download import open_url, read, retried
from undistracted.files import write_bytes
from undistracted.schema import UserError

SPLITS = {"train": "train", "test": "val"}  # Kinetics' own test split has no labels
NAME = re.compile(r"(?:.*/)?([\w-]{11})_\d{6}_\d{6}\.mp4", re.ASCII)  # an id may hold _ and -
PER_CLASS, PER_PART, MEMBERS_PER_PART = 2, 10, 40
MIN_FRAMES, MAX_BYTES = 100, 50_000_000


def gather(settings: Videos, size: int, split: str, taken: list[Clip], notes: Path) -> tuple[list[Clip], list[Clip]]:
    """The clips, none with an id in `taken`, and the skipped ones. `notes` keeps finished parts for a rerun."""
    base, name = settings.url.rstrip("/"), SPLITS[split]
    listed = retried(_text, f"{base}/{name}/k400_{name}_path.txt").split()
    rows = csv.DictReader(io.StringIO(retried(_text, f"{base}/annotations/{name}.csv")))
    if not {"youtube_id", "label"} <= set(rows.fieldnames or ()):
        raise UserError(f"{base}/annotations/{name}.csv lacks the columns youtube_id and label")
    labels = {row["youtube_id"]: row["label"] for row in rows if row["label"]}

    clips, skipped = list[Clip](), list[Clip]()
    # After a fault it is the same part again, so that faults never change the selection.
    for index in np.random.default_rng(settings.seed).permutation(len(listed)):
        part = listed[index].rpartition("/")[2]  # only the name, so that a mirror serves its own copy
        note = notes / f"{split}-{index}.json"
        if not (note.exists() and is_cached(json.loads(note.read_bytes())[0])):
            unused = labels.keys() - {clip["name"] for clip in taken + clips}
            head = partial(_head, {x: labels[x] for x in unused}, clips, settings.clips, size)
            found = json.dumps(retried(head, f"{base}/{name}/{part}")).encode()
            write_bytes(note, found, shared=True)
        good, bad = json.loads(note.read_bytes())
        clips += [clip | {"part": part} for clip in good]
        skipped += [{"split": split} | clip for clip in bad]
        print(f"Kinetics {split}: {len(clips)} of {settings.clips} clips, after {part}", flush=True)
        if len(clips) == settings.clips:
            return clips, skipped
    raise UserError(f"the Kinetics {name} archives gave only {len(clips)} of {settings.clips} clips")


def _head(labels: dict[str, str], before: list[Clip], goal: int, size: int, url: str) -> tuple[list[Clip], list[Clip]]:
    """Clips from the start of one archive, which is never saved or read to its end."""
    clips, skipped = list[Clip](), list[Clip]()
    classes, seen = Counter(clip["label"] for clip in before), set[str]()
    with open_url(url) as response, tarfile.open(fileobj=response, mode="r|*") as archive:
        for number, member in enumerate(archive, 1):
            match = NAME.fullmatch(member.name) if member.isfile() else None
            name = match[1] if match else ""
            if name in labels and name not in seen and classes[labels[name]] < PER_CLASS:
                seen.add(name)
                try:
                    clips.append({"name": name, "label": labels[name]} | _clip(archive, member, size))
                    classes[labels[name]] += 1
                except Undecodable as error:
                    skipped.append({"name": name, "reason": str(error)})
            if len(clips) == min(PER_PART, goal - len(before)) or number == MEMBERS_PER_PART:
                break
        else:  # tarfile can take a broken connection for the archive's end
            response.read()
            if response.length:
                raise http.client.IncompleteRead(b"", response.length)
    return clips, skipped


def _clip(archive: tarfile.TarFile, member: tarfile.TarInfo, size: int) -> Clip:
    file = archive.extractfile(member)
    if file is None or not 0 < member.size <= MAX_BYTES:
        raise Undecodable(f"it has {member.size:,} bytes")
    data = file.read()  # whole, because an MP4's index may be at its end

    def frames() -> np.ndarray:
        decoded = decode(io.BytesIO(data), size)
        if len(decoded) < MIN_FRAMES:
            raise Undecodable(f"it has only {len(decoded)} frames")
        return decoded

    return cached_clip(hashlib.sha256(data).hexdigest(), size, frames)


def _text(url: str) -> str:
    return read(url).decode("utf-8-sig", errors="replace")
