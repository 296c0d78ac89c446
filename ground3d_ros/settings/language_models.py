"""Settings of the ground3d and fase3d backends."""

from dataclasses import dataclass

from ground3d_ros.settings.setting import setting


@dataclass(frozen=True)
class LanguageModelSettings:
    checkpoint: str = setting("", "Hub id or folder of the weights for the ground3d or fase3d backend.")
