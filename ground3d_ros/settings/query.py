"""Settings of answering, and of the open_vocab backend."""

from dataclasses import dataclass

from ground3d_ros.settings.setting import setting


@dataclass(frozen=True)
class QuerySettings:
    backend: str = setting("open_vocab", "What picks the points.", choices=("open_vocab", "ground3d", "fase3d"))
    device: str = setting("auto", "The torch device, such as cpu or cuda:1. With auto, CUDA when it works.")
