"""Every setting, typed and defined once. ROS parameters, options and the reference page come from here."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from ground3d_ros.settings.language_models import LanguageModelSettings
from ground3d_ros.settings.mapping import MappingSettings
from ground3d_ros.settings.nodes import NodeSettings
from ground3d_ros.settings.planning import PlanningSettings
from ground3d_ros.settings.query import QuerySettings
from ground3d_ros.settings.setting import check
from ground3d_ros.types import Ground3dError


@dataclass(frozen=True)
class Settings(NodeSettings, PlanningSettings, LanguageModelSettings, QuerySettings, MappingSettings):
    def __post_init__(self) -> None:
        for entry in fields(self):
            object.__setattr__(self, entry.name, check(entry, getattr(self, entry.name)))

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Settings":
        """Like the constructor, but a misspelt name is a `Ground3dError` that suggests the right one."""
        names = [entry.name for entry in fields(cls)]
        for name in values:
            if name not in names:
                nearest = difflib.get_close_matches(name, names, n=1, cutoff=0)[0]
                raise Ground3dError(f"There is no setting {name!r}. Did you mean {nearest!r}?")
        return cls(**values)
