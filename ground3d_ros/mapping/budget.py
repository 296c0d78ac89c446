"""How `memory_budget_mb` is shared out."""

from typing import NamedTuple

from ground3d_ros.settings import Settings

SHARES = {"voxel_bytes": 0.40, "keyframe_bytes": 0.20, "feature_bytes": 0.37, "dialogue_bytes": 0.03}
FEATURE_BYTES_PER_KEYFRAME = 4 * 2**20  # at most


class Budget(NamedTuple):
    voxel_bytes: int
    keyframe_bytes: int  # their colour and depth
    feature_bytes: int  # what the models have worked out about the keyframes
    dialogue_bytes: int


def budget_of(settings: Settings) -> Budget:
    return Budget(**{name: int(share * settings.memory_budget_mb * 2**20) for name, share in SHARES.items()})
