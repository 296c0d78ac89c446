"""Controls and baselines for a trained model.

    python -m benchmarks.training real FRAMES OUT     # labelled frames as a data set, with questions that pick
    python -m benchmarks.training score DATA [--backend B] [--checkpoint C] [--variant V ...] [--tasks PREFIX]

Variants: `model`; `service`, the same through /ask_scene; `cosine`, the best match among the same hints with no
language model; `other-tokens`, where the language model reads another room; `other-room`, where the decoder does too.
"""

import argparse
import json
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from PIL import Image

from ground3d_ros.backends.fase3d import Fase3dBackend
from ground3d_ros.backends.open_vocab.images import look
from ground3d_ros.backends.open_vocab.vocabulary import STRUCTURE
from ground3d_ros.backends.protocol import Grounding
from ground3d_ros.models.point_language.network import PointLanguageModel
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.settings import Settings
from ground3d_ros.training.evaluation import evaluate, scene_of
from ground3d_ros.training.layout import Files, entries, write_lists
from ground3d_ros.training.samples import Entry
from ground3d_ros.training.views import Labelled, fused, sample_of

FEWEST_PIXELS = 1000


def write_real(frames, out):
    scenes = []
    for path in sorted(frames.glob("*/labels.json")):
        (frame,), ids = (
            read_frames(path.parent, Settings()),
            np.asarray(Image.open(path.parent / "instance/000000.png")),
        )
        names = {
            int(key): label["name"]
            for key, label in json.loads(path.read_text()).items()
            if label["name"] not in STRUCTURE and (ids == int(key)).sum() >= FEWEST_PIXELS
        }
        snapshot = fused(frame, Settings())
        rows, columns, shown, _ = look(frame, snapshot.points)
        objects = np.where(shown, ids[rows, columns].astype(int), -1)
        view = Labelled(frame, snapshot, objects, np.full(len(objects), -1), names, {}, (), [])
        sample = sample_of(view, 16_000, 2000, np.random.default_rng(0))
        Files(out, path.parent.name, "0").write(sample, frame, "the source's own", keep_frame=True)
        scenes.append(path.parent.name)
    write_lists(out, {"train": [], "val": scenes}, "the source's own")


def cosine():
    def answer(_, reading, query):
        region, picks = reading.survey.regions(1)[0], []
        hints = region.cloud.hints
        for target in query.plan.targets if query.plan and len(hints.covers) else ():
            matches = hints.matches([target.noun])[0]
            picks.append(reading.candidate(region, hints.covers[matches.argmax()], target.noun, float(matches.max())))
        return Grounding(picks)

    return patch.object(Fase3dBackend, "_answer", answer)


def other_room(listed, masks_too):
    encode, rng = PointLanguageModel.encode, np.random.default_rng(0)
    clouds = [entry.load().cloud for entry in listed]

    def swapped(network, cloud, images=()):
        own, other = encode(network, cloud, images), encode(network, clouds[rng.integers(len(clouds))], images)
        if not masks_too:
            return replace(own, tokens=other.tokens)
        # Superpoints rise with their ids, so each takes the place of one at about its own height.
        rows = np.linspace(0, len(other.features) - 1, len(own.features)).round().astype(int)
        return replace(own, tokens=other.tokens, features=other.features[rows], mask_features=other.mask_features[rows])

    return patch.object(PointLanguageModel, "encode", swapped)


@contextmanager
def served(settings):
    """Each view's frame is replayed into an empty map."""
    from ground3d_ros.nodes.answer_messages import read_answer
    from ground3d_ros.nodes.client import SceneClient
    from ground3d_ros.nodes.local import isolate, running

    @contextmanager
    def opener(sample, _):
        with running("replay", source=sample.recording) as replay:
            replay.wait()
        client.wait_until_ready(300, all_keyframes=True)
        yield SimpleNamespace(ask=lambda question, point, **_: read_answer(client.ask(question, point=point)))
        client.reset_map()  # afterwards, when perception is known to be up

    isolate()
    chosen = {name: value for name in ("backend", "checkpoint") if (value := getattr(settings, name))}
    with SceneClient() as client, running("perception"), running("query", **chosen):
        yield opener


def only(entry, prefix):
    sample = entry.load()
    sample = replace(sample, dialogues=[talk for talk in sample.dialogues if talk[0].task.startswith(prefix)])
    return [Entry(entry.name, lambda: sample)] if sample.dialogues else []


def score(args):
    settings, listed = Settings(backend=args.backend, checkpoint=args.checkpoint), entries(args.data, "val")
    listed = [one for entry in listed for one in only(entry, args.tasks)] if args.tasks else listed
    others = entries(args.others or args.data, "train")[:20]
    variants = {
        "model": nullcontext,
        "service": lambda: served(settings),
        "cosine": cosine,
        "other-tokens": lambda: other_room(others, masks_too=False),
        "other-room": lambda: other_room(others, masks_too=True),
    }
    for name in args.variant:
        with variants[name]() as entered:
            opener = entered if name == "service" else scene_of
            figures = evaluate(listed, settings, args.views, args.dialogues, opener=opener)
        print(
            f"{name}:", ", ".join(f"{key} {value:.1f} ({count})" for key, (value, count) in figures.items()), flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    real = commands.add_parser("real")
    real.add_argument("frames", type=Path)
    real.add_argument("out", type=Path)
    real.set_defaults(run=lambda args: write_real(args.frames, args.out))
    scoring = commands.add_parser("score")
    scoring.add_argument("data", type=Path)
    scoring.add_argument("--backend", default="fase3d")
    scoring.add_argument("--checkpoint", default="")
    scoring.add_argument("--variant", nargs="+", default=["model"])
    scoring.add_argument("--others", type=Path, help="the data set whose training rooms the controls take")
    scoring.add_argument("--tasks", default="")
    scoring.add_argument("--views", type=int, default=0)
    scoring.add_argument("--dialogues", type=int, default=0)
    scoring.set_defaults(run=score)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
