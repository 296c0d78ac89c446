"""Finding a model's files: a folder, the local cache, and only then the network."""

import logging
from pathlib import Path

from huggingface_hub import snapshot_download

from ground3d_ros.types import Ground3dError

logger = logging.getLogger(__name__)

DATA_FILES = ("*.json", "*.safetensors", "*.model", "*.txt", "*.jinja")
# A cached folder may be a download that was cut short, so a finished one is marked.
COMPLETE = ".ground3d_complete"


def model_folder(name: str, patterns: tuple[str, ...] = DATA_FILES) -> Path:
    """The folder that holds `name`, a path or a Hugging Face id. After one download it needs no network."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    try:
        cached = Path(snapshot_download(name, allow_patterns=list(patterns), local_files_only=True))
        marked = (cached / COMPLETE).read_text().split()
        if set(patterns) <= set(marked):
            return cached
    except (OSError, ValueError):
        marked = []
    logger.info("Downloading %s", name)
    try:
        folder = Path(snapshot_download(name, allow_patterns=list(patterns)))
    except Exception as error:  # the hub client's errors share no base class
        raise Ground3dError(
            f"The model {name!r} is not a folder and could not be downloaded ({str(error).splitlines()[0]}). "
            "Check the name, or run `ground3d fetch` with a network."
        ) from error
    (folder / COMPLETE).write_text("\n".join([*marked, *patterns]))
    return folder
