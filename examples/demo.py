"""Streams one real RGB-D frame into the two nodes, asks about it through the service and saves the pictures."""

import queue
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.data import stereo_motorcycle

from ground3d_ros import Ground3dError, Status
from ground3d_ros.nodes import names
from ground3d_ros.nodes.client import SceneClient, points_of
from ground3d_ros.nodes.local import isolate, running
from ground3d_ros.sensors.images import decode_color

OUT = Path("out")
# This script prints the answers itself, and a camera that stops after one frame is no fault here.
QUIET = ("--log-level", "query.answers:=warn", "--log-level", "perception:=error")
QUESTIONS = (
    "How tall is the motorcycle?",
    "How long is it, in inches?",
    "Where is its seat?",
    "How far away is the bench?",
    "How many boxes are on the shelf?",
    "Is there a refrigerator?",
)
# The calibration that scikit-image gives for its copy of this Middlebury 2014 pair (Scharstein et al.).
FOCAL_PX, CX_PX, CY_PX, DISPARITY_OFFSET_PX, BASELINE_MM = 994.978, 311.193, 254.877, 31.086, 193.001


def write_motorcycle(folder: Path) -> Path:
    """A frame folder with no pose, as from a fixed camera."""
    color, _, disparity_px = stereo_motorcycle()
    depth_mm = np.nan_to_num(FOCAL_PX * BASELINE_MM / (disparity_px + DISPARITY_OFFSET_PX))
    for name, pixels in (("color", color), ("depth", depth_mm.round().astype(np.uint16))):
        (folder / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name / "000000.png")
    np.savetxt(folder / "intrinsics.txt", [[FOCAL_PX, 0, CX_PX], [0, FOCAL_PX, CY_PX], [0, 0, 1]])
    return folder


def ask_all(client: SceneClient) -> None:
    pictures: queue.Queue = queue.Queue()
    names.ANSWER_IMAGE.subscribe(client.node, pictures.put)
    for number, question in enumerate(QUESTIONS, 1):
        started_s = time.monotonic()
        answer = client.ask(question)
        status = Status(answer.status)
        print(f"\n{question}\n  {status.name}: {answer.text}  ({time.monotonic() - started_s:.1f} s)")
        if status > Status.NOT_FOUND:
            raise Ground3dError("That question should have been answered.")
        for thing in answer.objects:
            print(f"  {thing.label} #{thing.id}: {len(points_of(thing))} points")
        path = OUT / f"demo_{number}.png"
        Image.fromarray(decode_color(pictures.get(timeout=60))).save(path)
        print(f"  saved {path}", flush=True)


def main() -> None:
    isolate()
    source = write_motorcycle(OUT / "motorcycle")
    with ExitStack() as stack:
        for node in ("perception", "query", "replay"):
            stack.enter_context(running(node, *QUIET, source=source, fixed_camera=True))
        client = stack.enter_context(SceneClient())
        client.wait_until_ready(timeout=3600, all_keyframes=True)
        ask_all(client)
    print(f'\nAsk your own:  .venv/bin/ground3d ask {source} "Where is the front wheel?" --fixed-camera')


if __name__ == "__main__":
    try:
        main()
    except Ground3dError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
