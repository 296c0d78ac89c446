"""Settings of answering, and of the open_vocab backend."""

from dataclasses import dataclass

from ground3d_ros.settings.setting import setting


@dataclass(frozen=True)
class QuerySettings:
    backend: str = setting("open_vocab", "What picks the points.", choices=("open_vocab", "ground3d", "fase3d"))
    device: str = setting("auto", "The torch device, such as cpu or cuda:1. With auto, CUDA when it works.")
    detector_model: str = setting("google/owlvit-base-patch32", "Hub id or folder of open_vocab's OWL-ViT.")
    segmenter_model: str = setting("facebook/sam2.1-hiera-tiny", "Hub id or folder of open_vocab's SAM 2.")
    embedder_model: str = setting("google/siglip-base-patch16-224", "Hub id or folder of open_vocab's SigLIP.")
