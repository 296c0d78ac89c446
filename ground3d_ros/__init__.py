"""Ask a 3D scene a question; get back points and measurements."""

from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

from ground3d_ros.types import Answer, Ground3dError, Quantity, Status

# colcon generates `msg` and `srv` into a second folder of this name.
__path__ = extend_path(__path__, __name__)
__all__ = ["Answer", "Ground3dError", "Quantity", "Scene", "Status"]

if TYPE_CHECKING:
    from ground3d_ros.scene import Scene


def __getattr__(name: str) -> Any:
    if name == "Scene":
        from ground3d_ros.scene import Scene

        return Scene
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
