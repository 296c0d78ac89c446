"""Settings of the ground3d and fase3d backends."""

from dataclasses import dataclass

from ground3d_ros.settings.setting import setting

RELEASED_VARIANTS = (
    "4B-Joint",
    "4B-3D",
    "ScanRefer-4B-Joint",
    "ScanRefer-4B-3D",
    "Reason3D-4B-Joint",
    "Reason3D-4B-3D",
)


@dataclass(frozen=True)
class LanguageModelSettings:
    checkpoint: str = setting(
        "",
        "Hub id, folder or file of the weights. If empty, ground3d takes amolharsh/Ground3D-LMM-4B-Joint, and fase3d "
        "the one in this package.",
    )
    checkpoint_variant: str = setting(
        "auto",
        "Which released Ground3D-LMM model the checkpoint is. With auto, its name tells.",
        choices=("auto", *RELEASED_VARIANTS),
    )
    language_model: str = setting(
        "", "Hub id or folder of the language model under the checkpoint. If empty, the one it was trained on."
    )
    precision: str = setting(
        "auto",
        "How the language model's weights are held. With auto, half, or float32 for a small model on a CPU.",
        choices=("auto", "float32", "half", "4bit"),
    )
    max_superpoints: int = setting(
        2000, "The most superpoints that a language model reads at once; a larger scene is split.", between=(16, 5000)
    )
    max_regions: int = setting(8, "The most views or regions of a scene that one question is put to.", between=(1, 64))
    max_reply_tokens: int = setting(256, "The longest reply of a language model.", between=(1, 1024))
    prefix_cache_mb: int = setting(
        1200, "Memory for scenes that the language model has read. The newest is always kept.", between=(0, 100_000)
    )
