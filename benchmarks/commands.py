"""Whole commands on a saved map, the first of them beside importing torch and loading the same models.

python -m benchmarks.commands MAP.npz
"""

import subprocess
import sys
import tempfile

import numpy as np

from benchmarks.timing import row, seconds
from ground3d_ros.models.hub import model_folder
from ground3d_ros.settings import Settings

ROUNDS = 3
LOAD_MODELS = """
import sys, torch
from transformers import AutoTokenizer, OwlViTForObjectDetection, Sam2Model, SiglipModel
device = "cuda" if torch.cuda.is_available() else "cpu"
kinds = OwlViTForObjectDetection, SiglipModel, Sam2Model
models = [kind.from_pretrained(folder).to(device) for kind, folder in zip(kinds, sys.argv[1:])]
tokenizers = [AutoTokenizer.from_pretrained(folder) for folder in sys.argv[1:3]]
"""


def run(*command: object) -> None:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode not in (0, 3):  # 3 is an answer that is not OK
        sys.exit(result.stdout + result.stderr)


def main(saved: str) -> None:
    folders = map(model_folder, (Settings.detector_model, Settings.embedder_model, Settings.segmenter_model))
    ours, peer = ("ground3d", "ask", saved, "How tall is the table?"), (sys.executable, "-c", LOAD_MODELS, *folders)
    ours_s, peer_s = np.median([(seconds(run, *ours), seconds(run, *peer)) for _ in range(ROUNDS)], axis=0)
    row("start to first answer on a saved map", ours_s, f"{ours_s / peer_s:.2f}x the {peer_s:.1f} s of loading models")
    row("ground3d --help", seconds(run, "ground3d", "--help"))
    with tempfile.TemporaryDirectory() as folder:
        row("ground3d map, a saved map to PLY", seconds(run, "ground3d", "map", saved, f"{folder}/map.ply"))


if __name__ == "__main__":
    main(sys.argv[1])
