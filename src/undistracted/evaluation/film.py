"""An episode as a film: the frames, what the model keeps of them, and what it imagines."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from undistracted.evaluation.agent import CONTEXT, Run
from undistracted.files import replacing
from undistracted.schema import UserError
from undistracted.training.playing import Episode

MAX_FRAMES, RATE = 1000, 15  # of a film; per second
MEMORY = 128  # frames that the model is shown again before each stretch
SIDES = {".mp4": 512, ".gif": 320}  # of a panel, in pixels
SEEN, IMAGINED = "#0072B2", "#D55E00"


def imagined(run: Run, episode: Episode, blind: int) -> tuple[np.ndarray, np.ndarray]:
    """The model sees five frames, draws `blind` from the actions alone, and so on. Also which frames it saw."""
    length, span, stretches = len(episode.records["image"]), CONTEXT + blind, []
    for start in range(0, length, span):
        past = min(start, MEMORY)
        clip = episode.clip(start - past, past + span)
        pictures = run.imagine(clip, min(past + CONTEXT, len(clip.records["image"])))
        assert pictures is not None
        stretches.append(pictures[past:])
    return np.concatenate(stretches), np.arange(length) % span < CONTEXT


def frames(run: Run, episode: Episode, side: int, blind: int = 15) -> Iterator[Image.Image]:
    """Captioned panels. A model without a decoder has only the first."""
    episode = episode.clip(0, MAX_FRAMES)
    panels, seen = {"Frame": episode.records["image"]}, np.zeros(0)
    if kept := run.reconstruct(episode):
        panels["What it keeps"] = kept["reconstruction"]
        panels["What it imagines"], seen = imagined(run, episode, blind)
    gap, font = side // 32, ImageFont.load_default(side // 16)
    for step, earned in enumerate(episode.records["reward"].cumsum()):
        sheet = Image.new("RGB", (len(panels) * (side + gap) + gap, side + 6 * gap), "white")
        draw = ImageDraw.Draw(sheet)
        for i, (caption, pictures) in enumerate(panels.items()):
            x, colour = gap + i * (side + gap), "black"
            if caption == "Frame":
                caption = f"Frame {step}, return {earned:.1f}"
            elif caption == "What it imagines":
                caption, colour = ("Seen", SEEN) if seen[step] else ("Imagined from actions", IMAGINED)
                draw.rectangle((x - gap // 2, 9 * gap // 2, x + side + gap // 2, side + 11 * gap // 2), colour)
            sheet.paste(Image.fromarray(pictures[step]).resize((side, side), Image.Resampling.NEAREST), (x, 5 * gap))
            draw.text((x, gap), caption, colour, font)
        yield sheet


def record(run: Run, path: Path, seed: int, side: int | None = None, blind: int = 15) -> Episode:
    if (kind := path.suffix.lower()) not in SIDES:
        raise UserError(f"{path} should end in {' or '.join(SIDES)}")
    episode = run.play(seed)
    sheets = frames(run, episode, side or SIDES[kind], blind)
    first = next(sheets)
    with replacing(path) as file:
        if kind == ".gif":
            first.save(file, "GIF", save_all=True, append_images=sheets, duration=1000 // RATE, loop=0)
            return episode
        with av.open(file, "w", "mp4") as video:
            stream = video.add_stream("libx264", RATE, {"preset": "veryfast"}, width=first.width, height=first.height)
            for sheet in chain([first], sheets):
                video.mux(stream.encode(av.VideoFrame.from_image(sheet)))
            video.mux(stream.encode(None))
    return episode
