"""Times the default backend: a keyframe beside the crop recipe, and questions beside one pass of the text encoder.

python benchmarks/open_vocab.py RECORDING
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from ground3d_ros import Scene
from ground3d_ros.backends.open_vocab import OpenVocabBackend
from ground3d_ros.backends.open_vocab.networks import Networks, load_networks
from ground3d_ros.models.vision.loading import pixels
from ground3d_ros.settings import Settings
from ground3d_ros.types import Array

KEYFRAMES = 3
NOUNS = ("table", "chair", "cabinet", "book", "television", "cereal packet", "desk lamp", "game controller")
QUESTIONS = ("Where is the {}?", "How tall is the {}?", "Is there a {} on your left?")


@torch.inference_mode()
def crop_recipe(networks: Networks, rgb: Array) -> torch.Tensor:
    """As ConceptGraphs does: a 14 x 14 grid of prompts, and one embedded crop for each good, distinct mask."""
    grid = (np.indices((14, 14)).reshape(2, -1).T + 0.5) / 14
    logits, quality = networks.segmenter.segment(networks.segmenter.encode(rgb), grid)
    kept: list[Array] = []
    for index in np.argsort(-quality)[: np.count_nonzero(quality > 0.7)]:
        mask = logits[index] > 0
        if mask.sum() > 16 and all((mask & other).sum() < 0.7 * (mask | other).sum() for other in kept):
            kept.append(mask)
    siglip, crops = networks.embedder._model, []
    for mask in kept:
        left, top, right, bottom = Image.fromarray(mask).resize(rgb.shape[1::-1]).getbbox()
        crops.append(pixels(siglip, rgb[top:bottom, left:right], (224, 224), [0.5] * 3, [0.5] * 3))
    return torch.cat([siglip.vision_model(batch).pooler_output for batch in torch.cat(crops).split(8)]).cpu()


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recording")
    scene, networks = Scene.open(parser.parse_args().recording, progress=True), load_networks(Settings())
    pairs = []
    for key, frame in list(scene.snapshot.keyframes.items())[:KEYFRAMES]:
        backend = OpenVocabBackend(Settings())
        backend.update(replace(scene.snapshot, keyframes={key: frame}))
        pairs.append((seconds(backend.work), seconds(crop_recipe, networks, frame.color)))
    ours_s, peer_s = np.median(pairs, axis=0)
    print(f"keyframe: {ours_s:.2f} s, crop recipe {peer_s:.2f} s, {peer_s / ours_s:.1f}x")

    floor_s = np.median([seconds(networks.embedder.embed_text, [noun]) for noun in NOUNS])
    first, *again = ([seconds(scene.ask, question.format(noun)) for noun in NOUNS] for question in QUESTIONS)
    print(
        f"text encoder: {floor_s:.3f} s; {len(scene.snapshot.keyframes)} keyframes, {torch.get_num_threads()} threads"
    )
    for name, times_s in (("a new noun", first), ("a noun asked before", np.ravel(again))):
        median_s = np.median(times_s)
        print(f"{name}: median {median_s:.3f} s ({median_s / floor_s:.1f}x), worst {max(times_s):.3f} s")


if __name__ == "__main__":
    main()
