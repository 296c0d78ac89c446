"""The ground3d backend: Ground3D-LMM, with released weights or the user's own."""

from ground3d_ros.backends.point_language.backend import PointLanguageBackend, open_checkpoint
from ground3d_ros.models.checkpoints import Checkpoint
from ground3d_ros.models.ground3d.released import DEFAULT_CHECKPOINT
from ground3d_ros.settings import Settings


class Ground3dBackend(PointLanguageBackend):
    def __init__(self, settings: Settings) -> None:
        super().__init__(_checkpoint(settings), settings)


def fetch(settings: Settings) -> None:
    _checkpoint(settings).language_folder()


def _checkpoint(settings: Settings) -> Checkpoint:
    return open_checkpoint(settings.checkpoint or DEFAULT_CHECKPOINT, "ground3d", settings)
