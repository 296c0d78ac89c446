"""What picks the points. A backend is imported when it is chosen, since each brings torch."""

from importlib import import_module

from ground3d_ros.backends.protocol import Backend
from ground3d_ros.settings import Settings

CLASSES = {"open_vocab": "OpenVocabBackend", "ground3d": "Ground3dBackend", "fase3d": "Fase3dBackend"}


def create_backend(settings: Settings) -> Backend:
    backend: Backend = getattr(import_module(f"{__name__}.{settings.backend}"), CLASSES[settings.backend])(settings)
    return backend


def fetch_backend(settings: Settings) -> None:
    import_module(f"{__name__}.{settings.backend}").fetch(settings)
