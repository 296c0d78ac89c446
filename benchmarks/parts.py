"""How well `Scene` finds object parts: point-level IoU against the model-labelled outlines in test/parts.

python benchmarks/parts.py FRAMES [--only tuning] [--backend NAME] [--failures FOLDER]
"""

import argparse
import json
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial import cKDTree
from skimage.draw import polygon2mask

import ground3d_ros
from ground3d_ros.sensors.frame import Frame, Pinhole
from ground3d_ros.settings import Settings
from ground3d_ros.types import Answer, Array, Status

LABELS = Path(__file__).resolve().parents[1] / "test/parts/parts.json"
ANSWERED = (Status.OK, Status.AMBIGUOUS, Status.UNSURE)
OFF_SURFACE_M = 0.1
FAILURE_IOU = 0.5


def outline_mask(polygons: list[list[list[int]]], shape: tuple[int, ...]) -> Array:
    """The pixels whose centres lie in an odd number of the polygons."""
    return np.logical_xor.reduce([polygon2mask(shape, np.array(corners)[:, ::-1] - 0.5) for corners in polygons])


def raw_frame(folder: Path) -> Frame:
    """The frame as stored, so that no filter of the product's reader shapes the truth."""
    depth_m = np.asarray(Image.open(folder / "depth/000000.png"), np.float32) / 1000
    (fx, _, cx), (_, fy, cy), _ = np.loadtxt(folder / "intrinsics.txt")
    color = np.asarray(Image.open(folder / "color/000000.jpg").convert("RGB"))
    camera = Pinhole(fx, fy, cx, cy, *depth_m.shape[::-1])
    return Frame(color, depth_m, camera, np.loadtxt(folder / "pose/000000.txt"), 0.0)


def chosen_points(answer: Answer, plural: bool) -> Array:
    """Nothing for a refusal; else the first object's points, and for a plural those of all with its label."""
    if not answer.objects or answer.status not in ANSWERED:
        return np.empty((0, 3))
    objects = answer.objects if plural else answer.objects[:1]
    return np.concatenate([thing.points for thing in objects if thing.label == objects[0].label])


class Surface:
    """The pixels of a frame that have depth, as points."""

    def __init__(self, frame: Frame) -> None:
        self.valid = frame.depth_m > 0
        self.points = frame.points_in_map(*np.nonzero(self.valid)[::-1])
        self.tree = cKDTree(self.points)
        self.tolerance_m = np.maximum(0.01, 0.01 * frame.depth_m[self.valid])

    def near(self, points: Array) -> Array:
        """For each pixel of the image, whether one of the points lies within 1 cm or 1% of its range."""
        distance_m, _ = cKDTree(points).query(self.points, distance_upper_bound=self.tolerance_m.max())
        near = np.zeros_like(self.valid)
        near[self.valid] = distance_m <= self.tolerance_m
        return near

    def iou(self, points: Array, outline: Array) -> float:
        """The band that the tolerance adds round the outline is ignored; points in empty space cost."""
        if len(points) == 0:
            return 0.0
        truth = outline & self.valid
        selected = self.near(points) & (truth | ~self.near(self.points[truth[self.valid]]))
        on_surface = np.isfinite(self.tree.query(points, distance_upper_bound=OFF_SURFACE_M)[0]).mean()
        return float(on_surface * (selected & truth).sum() / (selected | truth).sum())


def failure_picture(color: Array, selected: Array, truth: Array) -> Image.Image:
    """Green is right, blue was missed, red is too much."""
    picture = color.copy()
    for where, tint in (selected, (255, 0, 0)), (truth, (0, 90, 255)), (selected & truth, (0, 255, 0)):
        picture[where] = 0.4 * color[where] + 0.6 * np.array(tint)
    return Image.fromarray(picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("frames", type=Path, help="the folder that holds the labelled frame folders")
    parser.add_argument("--only", choices=("tuning", "held-out"), help="score one split")
    parser.add_argument("--backend", default=Settings.backend)
    parser.add_argument("--failures", type=Path, help=f"save a picture here for each IoU under {FAILURE_IOU}")
    args = parser.parse_args()

    ious: dict[str, list[float]] = {"tuning": [], "held-out": [], "all": []}
    for labelled in json.loads(LABELS.read_text())["frames"]:
        name, split = labelled["name"], "held-out" if labelled["held_out"] else "tuning"
        if args.only not in (None, split):
            continue
        frame = raw_frame(args.frames / name)
        surface = Surface(frame)
        scene = ground3d_ros.Scene.open(args.frames / name, backend=args.backend)
        for number, part in enumerate(labelled["parts"]):
            answer = scene.ask(part["question"], conversation_id="")
            points, outline = chosen_points(answer, part["plural"]), outline_mask(part["polygons"], surface.valid.shape)
            iou = surface.iou(points, outline)
            ious[split].append(iou)
            ious["all"].append(iou)
            print(f"{100 * iou:5.1f}  {split:9}{name:18}{answer.status.name:15}{part['question']}", flush=True)
            if args.failures and iou < FAILURE_IOU:
                args.failures.mkdir(parents=True, exist_ok=True)
                picture = failure_picture(frame.color, surface.near(points), outline & surface.valid)
                picture.save(args.failures / f"{name}_{number}.png")
    for split in [args.only] if args.only else ious:
        print(f"mIoU {split:9}{100 * np.mean(ious[split]):5.1f}   n={len(ious[split])}")


if __name__ == "__main__":
    main()
