"""The sources of videos. Small files on loopback stand in for the downloads."""

import hashlib
import io
import shutil
import subprocess
import sys
import tarfile
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import Cue, tiny
from PIL import Image

import undistracted
from undistracted.analysis import depre
from undistracted.config import Videos
from undistracted.envs import SPLITS
from undistracted.envs.videos import clip_paths, decoding, dmc_gb, folder, prepare
from undistracted.evaluation.final import evaluate
from undistracted.pipeline.gather import gather
from undistracted.schema import UserError
from undistracted.training.loop import train

FORMATS = {
    "mp4": ("mp4", "mpeg4", "yuv420p"),
    "mov": ("mov", "mpeg4", "yuv420p"),
    "webm": ("webm", "libvpx", "yuv420p"),
    "avi": ("avi", "mpeg4", "yuv420p"),
    "mkv": ("matroska", "ffv1", "gray"),
    "gif": ("gif", "gif", "rgb8"),
}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UNDISTRACTED_CACHE", str(tmp_path / "cache"))


def video(kind="mp4", frames=3, shape=(32, 48), rotation=0, tag=""):
    """A white top half over a black one."""
    container, codec, pixels = FORMATS[kind]
    image, file = np.zeros((*shape, 3), np.uint8), io.BytesIO()
    image[: shape[0] // 2] = 255
    with av.open(file, "w", format=container) as output:
        output.metadata["title"] = tag
        stream = output.add_stream(codec, rate=10, height=shape[0], width=shape[1], pix_fmt=pixels)
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in [*(av.VideoFrame.from_ndarray(image) for _ in range(frames)), None]:
            output.mux(stream.encode(frame))
    return file.getvalue()


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_display_matrix_turns_and_mirrors(rotation, mirrored):
    image, file = np.random.default_rng(0).integers(256, size=(4, 6, 3), dtype=np.uint8), io.BytesIO()
    with av.open(file, "w", format="mov") as output:
        stream = output.add_stream("png", rate=10, height=4, width=6, pix_fmt="rgb24")
        stream.set_display_rotation(rotation, hflip=mirrored)  # counter-clockwise, and then the mirror
        output.mux([*stream.encode(av.VideoFrame.from_ndarray(image)), *stream.encode(None)])
    file.seek(0)
    assert np.array_equal(decoding.decode(file, None)[0], np.rot90(image, rotation // 90)[:, :: -1 if mirrored else 1])


def test_folders_of_frames_are_clips_and_test_clips_play_alone(tmp_path):
    for name, numbers in {"bear": (1, 2, 10), "lone": (1,)}.items():
        (tmp_path / "davis" / name).mkdir(parents=True)
        for number in numbers:
            Image.new("L", (30, 20), 20 * number).save(tmp_path / "davis" / name / f"frame{number}.JPG")
    manifest = prepare(Videos(source="folder", test=str(tmp_path / "davis")), 16, "test")
    assert [clip["name"] for clip in manifest["test"]] == ["bear"]
    assert np.load(clip_paths(manifest, "test")[0]).mean((1, 2, 3)).tolist() == [20, 40, 200]


def folders(root, train, test=None):
    for split, files in (("train", train), ("test", {"t.mp4": video(tag="test")} if test is None else test)):
        (root / split).mkdir(exist_ok=True)
        for name, data in files.items():
            (root / split / name).parent.mkdir(exist_ok=True)
            (root / split / name).write_bytes(data)
    return Videos(source="folder", train=str(root / "train"), test=str(root / "test"))


def test_links_that_move_to_the_other_split_are_noticed(tmp_path):
    videos = folders(tmp_path, {}, {})
    for name, split in zip("abc", ("train", "train", "test")):
        (tmp_path / f"{name}.mp4").write_bytes(video(tag=name))
        (tmp_path / split / f"{name}.mp4").symlink_to(tmp_path / f"{name}.mp4")
    before = prepare(videos, 16)
    (tmp_path / "train/b.mp4").rename(tmp_path / "test/b.mp4")
    after = prepare(videos, 16)
    assert (len(after["train"]), len(after["test"]), after["digest"] != before["digest"]) == (1, 2, True)


def test_videos_as_they_come(tmp_path):
    good = {f"a.{kind}": video(kind) for kind in FORMATS}
    good |= {"Été à [Paris]/concat:my clip.MP4": video(shape=(64, 16)), "one.Mov": video("mov", frames=1)}
    good["a.mp4"] = video(tag="caf-e").replace(b"caf-e", "café!".encode("latin-1"))
    bad = {"empty.mp4": b"", "cut.mp4": video()[:200], "list.mp4": b"ffconcat version 1.0\nfile a.mp4\n"}
    ignored = {"notes.txt": b"text", "._a.mp4": b"macOS", "copy.gif": good["a.gif"]}
    settings = folders(tmp_path, good | bad | ignored)
    (tmp_path / "train/again").symlink_to(tmp_path / "train")
    manifest = prepare(settings, 8)
    assert sorted(clip["name"] for clip in manifest["skipped"]) == sorted(bad)
    assert sorted(clip["frames"] for clip in manifest["train"]) == [1] + [3] * 7
    for clip in map(np.load, clip_paths(manifest, "train")):
        assert (clip.shape[1:], clip.dtype) == ((8, 8, 3), np.uint8)
        assert clip[:, :3].min() > 230
        assert clip[:, 5:].max() < 25


@pytest.mark.parametrize(("rotation", "white"), [(90, np.s_[:, :3]), (-90, np.s_[:, 5:]), (180, np.s_[5:])])
def test_a_phones_rotation_is_applied(rotation, white):
    """FFmpeg's display rotation is counter-clockwise: by 90 degrees, the top becomes the left."""
    assert decoding.decode(io.BytesIO(video(rotation=rotation)), 8)[0][white].min() > 230


def test_limits(tmp_path, monkeypatch):
    assert len(decoding.decode(io.BytesIO(video(frames=1010)), 8)) == 1000
    monkeypatch.setattr(decoding, "MAX_PIXELS", 1000)
    with pytest.raises(decoding.Undecodable):
        decoding.decode(io.BytesIO(video()), 8)
    monkeypatch.setattr(folder, "MAX_VIDEOS", 1)
    with pytest.raises(UserError, match="more than 1 videos"):
        prepare(folders(tmp_path, {"a.mp4": b"", "b.mp4": b""}), 8)


@pytest.mark.parametrize(
    ("train", "test", "message"),
    [
        ({"a.txt": b""}, None, "videos.train: .* no file ends in"),
        ({"a.mp4": video()}, {"b.mp4": b"broken"}, "videos.test: .* 1 could not be decoded"),
        ({"a.gif": video("gif")}, {"b.gif": video("gif")}, "both splits: 'a.gif' in videos.train and 'b.gif'"),
    ],
    ids=["empty", "broken", "leak"],
)
def test_unusable_splits(tmp_path, train, test, message):
    with pytest.raises(UserError, match=message):
        prepare(folders(tmp_path, train, test), 8)


def test_videos_are_decoded_once_and_a_run_notices_other_ones(tmp_path, monkeypatch):
    settings = folders(tmp_path, {"a.mp4": video()})
    values = {"background": "natural", "videos": vars(settings)}
    first = train(tiny("sac", env_steps=10, **values), tmp_path / "run", lambda: Cue(False)).info["videos"]
    (tmp_path / "train/a.mp4").rename(tmp_path / "train/renamed.mp4")
    with monkeypatch.context() as patch:
        patch.setattr(folder, "decode", None)
        assert prepare(settings, 16)["digest"] == first
    (tmp_path / "train/renamed.mp4").write_bytes(video(frames=4))
    with pytest.raises(UserError, match="background videos"):
        train(tiny("sac", env_steps=20, **values), tmp_path / "run", lambda: Cue(False))


def test_the_cache_never_serves_what_other_decoding_code_made(tmp_path):
    shutil.copytree(Path(decoding.__file__).parents[2], tmp_path / "undistracted")
    settings, path = folders(tmp_path, {"a.mp4": video()}), tmp_path / "undistracted/envs/videos/decoding.py"
    code = f"from undistracted.envs.videos import *; print(*clip_paths(prepare({settings!r}, 8), 'train'))"

    def top_after(old, new):
        path.write_text(path.read_text().replace(old, new))
        printed = subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path, text=True).splitlines()
        return np.load(printed[-1])[0, 0].mean() > 128, len(printed) > 1

    edits = [("", ""), ("are not read", "are not read."), ("_upright(pixels, f", "_upright(pixels[::-1], f")]
    assert [top_after(*edit) for edit in edits] == [(True, True), (True, False), (False, True)]  # white, and decoded


def test_samples_are_split_by_source_video():
    manifest = prepare(Videos(clips=3), 16)
    sources = [{clip["source_sha256"] for clip in manifest[split]} for split in ("train", "test")]
    assert (len(sources[0]), len(sources[1]), len(sources[0] | sources[1])) == (2, 1, 3)
    clips = [np.load(path) for split in ("train", "test") for path in clip_paths(manifest, split)]
    assert len({clip.tobytes() for clip in clips}) == 6
    assert all(clip.std(0).mean() > 3 for clip in clips)  # they move


class Mirror(BaseHTTPRequestHandler):
    """Serves `files`. `faults` holds, by path, what goes wrong with its next requests."""

    def do_GET(self):
        server = self.server
        server.requests[self.path] += 1
        fault = server.faults[self.path].pop(0) if server.faults.get(self.path) else None
        if fault == "busy" or self.path not in server.files:
            return self.send_error(503 if fault else 404)
        data = server.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data[:fault])
        return None

    def log_message(self, *args):
        pass


def archive(members, mode="w:gz"):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=mode) as tar:
        for name, data in members.items():
            info = tarfile.TarInfo(f"./{name}_000010_000020.mp4")
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return file.getvalue()


TRAIN = {"-starts_das", "__under_bar", "both_splits", "one_class_0", "one_class_1", "plain_tar_0", "plain_tar_1"}


@pytest.fixture
def mirror(monkeypatch):
    def clips(*names):
        return {name: video(frames=100, shape=(16, 16), tag=name) for name in names}

    faulty = {"empty_video": b"", "undecodable": b"x" * 99, "short_video": video(frames=99)}
    parts = {
        "train": [
            faulty | clips("-starts_das", "__under_bar", "no_label_00", "../../../up", "both_splits"),
            clips(*(f"one_class_{i}" for i in range(5))),
            clips("plain_tar_0", "plain_tar_1"),
        ],
        "val": [{"both_splits": video(frames=101)} | clips(*(f"validatio{i:02}" for i in range(12)))],
    }
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    server.files, server.faults, server.requests = {}, {}, Counter()
    server.url = f"http://127.0.0.1:{server.server_port}"
    for split, members in parts.items():
        paths = [f"/{split}/part_{i}.tar.gz" for i in range(len(members))]
        server.files |= {path: archive(x, "w" if "plain_tar_0" in x else "w:gz") for path, x in zip(paths, members)}
        server.files[f"/{split}/k400_{split}_path.txt"] = "".join(f"{server.url}{p}\r\n" for p in paths).encode()
        names = [name for part in members for name in part if name != "no_label_00"]
        rows = [f'"playing, {"one" if "one_class" in name else name} (it\'s)",{name},10,20' for name in names]
        server.files[f"/annotations/{split}.csv"] = "\n".join(["label,youtube_id,time_start,time_end", *rows]).encode()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr("undistracted.envs.videos.download.PAUSES", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def download(mirror, clips=7):
    manifest = prepare(Videos(source="kinetics", url=mirror.url, clips=clips), 8)
    return [{clip["name"] for clip in manifest[key]} for key in ("train", "test", "skipped")]


EXPECTED = [TRAIN, {f"validatio{i:02}" for i in range(7)}, {"empty_video", "undecodable", "short_video"}]


def test_kinetics_takes_labelled_whole_clips_of_many_classes_and_only_once(mirror):
    assert download(mirror) == EXPECTED
    assert download(mirror) == EXPECTED
    assert set(mirror.requests.values()) == {1}
    with pytest.raises(UserError, match="train archives gave only 7 of 8"):
        download(mirror, clips=8)


def test_faults_do_not_change_the_selection(mirror):
    with tarfile.open(fileobj=io.BytesIO(mirror.files["/train/part_2.tar.gz"])) as tar:
        between_members = tar.getmembers()[1].offset  # where a cut looks like the archive's end
    mirror.faults = {
        "/annotations/train.csv": ["busy", 60],
        "/train/part_0.tar.gz": [0, len(mirror.files["/train/part_0.tar.gz"]) // 2],
        "/train/part_2.tar.gz": [between_members],
    }
    assert download(mirror) == EXPECTED
    assert not any(mirror.faults.values())


def test_retries_are_bounded_and_a_rerun_keeps_what_it_has(mirror):
    mirror.faults = {"/val/part_0.tar.gz": ["busy"] * 3}
    with pytest.raises(UserError, match="could not read .*val/part_0.* continues"):
        download(mirror)
    assert download(mirror) == EXPECTED
    assert [mirror.requests[f"/{path}.tar.gz"] for path in ("train/part_0", "train/part_1", "val/part_0")] == [1, 1, 4]


@pytest.fixture
def benchmark_clips(mirror, tmp_path, monkeypatch):
    files = {f"video{i}.mp4": video(frames=i + 1) for i in range(10)}
    mirror.files |= {f"/{name}": data for name, data in files.items()}
    (tmp_path / "hashes").write_text("".join(f"{hashlib.sha256(x).hexdigest()}  {name}\n" for name, x in files.items()))
    monkeypatch.setattr(dmc_gb, "HASHES", tmp_path / "hashes")
    monkeypatch.setattr(dmc_gb, "URL", mirror.url)

    def numbers(size=8, **settings):
        manifest = prepare(Videos(source="dmc_gb", **settings), size)
        return [[clip["frames"] - 1 for clip in manifest[split]] for split in ("train", "test")]

    return numbers


def test_dmc_gb_lists_a_hundred_clips_in_order():
    hashes, names = zip(*(line.split() for line in dmc_gb.HASHES.read_text().splitlines()))
    assert (list(names), len(set(hashes))) == ([f"video{i}.mp4" for i in range(100)], 100)


def test_dmc_gb_holds_out_every_fifth_clip_and_fetches_each_once(benchmark_clips, mirror):
    assert benchmark_clips() == benchmark_clips(size=16) == [[0, 1, 2, 3, 5, 6, 7, 8], [4, 9]]
    assert list(mirror.requests.values()) == [1] * 10
    one, three = (benchmark_clips(clips=count)[0] for count in (1, 3))
    assert (len(one), len(three), set(one) < set(three)) == (1, 3, True)


def test_a_gathered_study_holds_none_of_dmc_gbs_footage(benchmark_clips, tmp_path, monkeypatch):
    monkeypatch.setattr("undistracted.evaluation.agent.Run.probe", lambda _: {})  # slow, and it keeps no picture
    where = {"task": "cartpole_swingup", "background": "random", "videos": {"source": "dmc_gb", "clips": 1}}
    run = train(tiny("depre", env_steps=2, env__action_repeat=100, **where), tmp_path / "run")
    gather([run.folder], tmp_path / "study", 1, "none")
    evaluate(run := undistracted.load_run(run.folder), tmp_path / "private", 1)
    study = undistracted.load_study(tmp_path / "study")

    def top_rows(videos):
        manifest = prepare(videos, run.config.env.image_size)
        return {x[0].tobytes() for split in SPLITS for path in clip_paths(manifest, split) for x in np.load(path)}

    footage, stand_ins = top_rows(run.config.videos), top_rows(Videos(clips=1))
    sheet, (shared,) = np.load(study.folder / "videos/frames.npz"), study.records.values()
    shown = [*sheet["train"], *sheet["test"], *shared.pictures["frame"], *shared.pictures["clip_frame"]]
    assert {x[0].tobytes() for x in shown} <= stand_ins - footage
    assert {x[0].tobytes() for x in np.load(tmp_path / "private/pictures.npz")["frame"]} <= footage
    for figure in (depre.contact_sheet(study.folder), depre.reconstructions(study, 6, "cartpole_swingup")):
        assert "Stand-in videos are shown" in figure.note


def test_dmc_gb_retries_faults_and_refuses_other_bytes(benchmark_clips, mirror):
    mirror.faults, right = {"/video1.mp4": ["busy", 50]}, mirror.files["/video9.mp4"]
    mirror.files["/video9.mp4"] = video(tag="another")
    with pytest.raises(UserError, match="video9.mp4: its SHA-256 is not the pinned one"):
        benchmark_clips()
    mirror.files["/video9.mp4"] = right
    assert benchmark_clips()[1] == [4, 9]
    assert [mirror.requests[f"/video{i}.mp4"] for i in (0, 1, 9)] == [1, 3, 4]


@pytest.mark.usefixtures("renderer")
def test_a_loaded_run_never_contacts_the_address_in_its_config(benchmark_clips, mirror, tmp_path, monkeypatch):
    mirror.files |= {f"/theirs{path}": data for path, data in mirror.files.items()}
    videos = {"source": "dmc_gb", "url": f"{mirror.url}/theirs"}
    train(tiny("sac", background="natural", videos=videos, env_steps=2), tmp_path / "run")
    assert mirror.requests["/theirs/video0.mp4"] == 1
    mirror.requests.clear()
    monkeypatch.setenv("UNDISTRACTED_CACHE", str(tmp_path / "a stranger's"))
    undistracted.load_run(tmp_path / "run").make_env().close()
    assert set(mirror.requests) == {f"/video{i}.mp4" for i in range(10)}
