"""The maps folder: names that stay inside it, and older maps that are set aside instead of overwritten."""

import os
import re
import time
from itertools import count
from pathlib import Path

from platformdirs import user_data_path

from ground3d_ros.mapping.saved import CLOUD_SUFFIX, SUFFIX
from ground3d_ros.types import Ground3dError

NAME = re.compile(r"\w[\w .-]*")
MAX_NAME_BYTES = 160
MOST_SUGGESTED = 12
KEPT_AUTOSAVES = 4  # of those set aside; the largest is kept too


class MapFolder:
    def __init__(self, folder: str) -> None:
        self.path = Path(folder).expanduser().absolute() if folder else user_data_path("ground3d") / "maps"

    def file(self, name: str) -> Path:
        name = name.strip()
        if len(name.encode(errors="replace")) > MAX_NAME_BYTES or not NAME.fullmatch(name):
            raise Ground3dError(
                f"{name[:MAX_NAME_BYTES]!r} is no name for a map. Maps lie in {self.path}, and a name has up to "
                f"{MAX_NAME_BYTES} letters, digits, spaces, dots, dashes and underscores, the first no dot or dash."
            )
        path = self.path / (name if name.lower().endswith((SUFFIX, CLOUD_SUFFIX)) else name + SUFFIX)
        if path.is_symlink() and path.resolve().parent != self.path.resolve():
            raise Ground3dError(f"{path} is a link that leads out of the maps folder.")
        return path

    def existing(self, name: str) -> Path:
        if not (path := self.file(name)).is_file():
            names = sorted(each.stem for each in self.path.glob(f"*{SUFFIX}"))[:MOST_SUGGESTED]
            raise Ground3dError(f"There is no {path}. The maps there: {', '.join(names) or 'none'}.")
        return path

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)  # maps hold pictures of someone's rooms
        except OSError as error:
            raise Ground3dError(f"Cannot make the maps folder {self.path}: {error.strerror}.") from error

    def set_aside(self, path: Path) -> Path | None:
        """Rename the file, if there is one, after the time that it was saved."""
        if not path.is_file():
            return None
        stem = f"{path.stem}.{time.strftime('%Y%m%d-%H%M%S', time.localtime(path.stat().st_mtime))}"
        free = (path.with_stem(f"{stem}-{number}" if number else stem) for number in count())
        last_ns = max((each.stat().st_mtime_ns for each in self._older(path)), default=0)
        aside = path.rename(next(each for each in free if not each.exists()))
        if aside.stat().st_mtime_ns <= last_ns:  # a robot's clock may start in 1970, and this one must count as newest
            os.utime(aside, ns=(last_ns + 2 * 10**9,) * 2)
        return aside

    def thin_out(self, autosave: Path) -> None:
        """A robot that starts in a new origin every day must not fill its disk."""
        older = sorted(self._older(autosave), key=lambda each: each.stat().st_mtime_ns)
        largest = max(older, key=lambda each: each.stat().st_size, default=None)
        for each in older[:-KEPT_AUTOSAVES]:
            if each != largest:
                each.unlink()

    def _older(self, path: Path) -> list[Path]:
        pattern = re.compile(rf"{re.escape(path.stem)}\.\d{{8}}-\d{{6}}(-\d+)?")
        return [each for each in self.path.glob(f"*{path.suffix}") if pattern.fullmatch(each.stem)]
