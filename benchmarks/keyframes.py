"""Understanding a keyframe, beside the crop recipe on the same models.

python -m benchmarks.keyframes MAP
"""

import sys
from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from benchmarks.timing import row, seconds
from ground3d_ros.backends.open_vocab import OpenVocabBackend
from ground3d_ros.backends.open_vocab.networks import Networks, load_networks
from ground3d_ros.models.vision.features import Features
from ground3d_ros.models.vision.loading import pixels, to_array
from ground3d_ros.models.vision.segmenter import SIDE, Segmenter
from ground3d_ros.scene import open_map
from ground3d_ros.settings import Settings
from ground3d_ros.types import Array

KEYFRAMES = 3
STOCK_BATCH = 8


@torch.inference_mode()
def stock_masks(segmenter: Segmenter, encoded: list[Features], prompts: Array) -> tuple[Array, Array]:
    """What `Segmenter.segment` gives, by transformers' own forward pass."""
    model, is_box = segmenter._model, prompts.shape[1] == 4
    levels = [features.tensor(model.device).to(model.dtype) for features in encoded]
    logits, quality = [], []
    for batch in torch.as_tensor(prompts * SIDE, dtype=torch.float32, device=model.device).split(STOCK_BATCH):
        prompt = {"input_boxes": batch[None]} if is_box else {"input_points": batch[None, :, None]}
        output = model(image_embeddings=levels, multimask_output=not is_box, **prompt)
        logits.append(output.pred_masks[0].flatten(0, 1))
        quality.append(output.iou_scores[0].flatten())
    return to_array(torch.cat(logits)), to_array(torch.cat(quality))


@torch.inference_mode()
def crop_recipe(networks: Networks, rgb: Array) -> torch.Tensor:
    """As ConceptGraphs does: a 14 x 14 grid of prompts, and one embedded crop for each good, distinct mask."""
    grid = (np.indices((14, 14)).reshape(2, -1).T + 0.5) / 14
    logits, quality = stock_masks(networks.segmenter, networks.segmenter.encode(rgb), grid)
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


def main(source: str) -> None:
    snapshot, networks = open_map(source, Settings()).snapshot, load_networks(Settings())
    pairs = []
    for key, frame in list(snapshot.keyframes.items())[:KEYFRAMES]:
        backend = OpenVocabBackend(Settings())
        backend.update(replace(snapshot, keyframes={key: frame}))
        pairs.append((seconds(backend.work), seconds(crop_recipe, networks, frame.color)))
    ours_s, peer_s = np.median(pairs, axis=0)
    row("understand a keyframe", ours_s, f"{peer_s / ours_s:.1f}x faster than the crop recipe's {peer_s:.1f} s")


if __name__ == "__main__":
    main(sys.argv[1])
