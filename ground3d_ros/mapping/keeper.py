"""A live map and its files: saving, loading, autosave, and when a restored map may be mapped on."""

import logging
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ground3d_ros.mapping.agreement import agreement
from ground3d_ros.mapping.budget import budget_of
from ground3d_ros.mapping.changes import MapChange, Trust
from ground3d_ros.mapping.folder import MapFolder
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.mapping.samples import Samples
from ground3d_ros.mapping.saved import CLOUD_SUFFIX, SavedMap, read_map, write_map
from ground3d_ros.mapping.trial import Trial, Verdict
from ground3d_ros.mapping.understanding import Shelf
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError

logger = logging.getLogger(__name__)

LOOK_BACK_PERIOD = 10  # frames


@dataclass
class _SetAside:
    """A restored map that the camera could not yet judge, as when the robot starts facing a wall."""

    path: Path
    keyframes: list[Samples]
    trial: Trial = field(default_factory=Trial)


class MapKeeper:
    """One thread calls `take`; any may call the rest. A failure is a `Ground3dError`, and changes nothing."""

    def __init__(self, settings: Settings, autosave_name: str = "autosave") -> None:
        self.mapper = Mapper(settings)
        self.shelf = Shelf(budget_of(settings).feature_bytes)
        self.folder = MapFolder(settings.maps_folder)
        self.autosave_name = autosave_name
        self.paused = False
        self.fused = 0
        self._settings = settings
        # A replayed recording is not the robot's surroundings.
        self._autosaves = settings.autosave and not settings.source
        self._filing, self._fusing = threading.RLock(), threading.RLock()  # taken in this order
        self._trial: Trial | None = None
        self._was_asked_for = False  # the map on trial: then only the user gives it up
        self._aside: _SetAside | None = None
        self._restored_at = 0, 0  # epoch and revision
        # Only a later state of the same map may overwrite a file.
        self._written: dict[Path, tuple[int, ...]] = {}
        self._autosaved: tuple[int, ...] = ()
        self._shelved_ids: tuple[int, ...] = ()

    @property
    def trust(self) -> Trust:
        trial = self._trial
        return Trust.CONFIRMED if not trial else Trust.DOUBTED if trial.is_doubted else Trust.UNCHECKED

    def pause(self, paused: bool) -> None:
        """Returns once no frame is being fused."""
        with self._fusing:
            self.paused = paused

    def take(self, frame: Frame) -> bool:
        """Fuse the frame, or judge a restored map by it. False if the mapper refuses it."""
        with self._fusing:
            if self.paused:
                return True
            if self._trial:
                if is_usable := self.mapper.accepts(frame):  # a covered camera says nothing about the origin
                    self._judge(self._trial, frame)
                return is_usable
            is_fused = self._fuse(frame)
            if is_fused and self._aside and self.fused % LOOK_BACK_PERIOD == 0:
                self._look_back(self._aside, frame)
            return is_fused

    def changes_since(self, revision: int, epoch: int) -> tuple[MapChange, Trust, dict[int, str]]:
        """With the shelf's makers. Epoch 0 gets the whole state; an old one does not get a restored map unasked."""
        with self._fusing:
            if epoch and epoch != self.mapper.epoch:
                epoch, revision = self._restored_at
            change = self.mapper.changes_since(revision, epoch)
            if change.new_keyframes or change.keyframe_ids != self._shelved_ids:
                self._follow_keyframes()
            return change, self.trust, self.shelf.makers()

    def save(self, name: str) -> str:
        """Returns what was done, as do `load` and `reset`. An empty name is the autosave's."""
        path, asides = self.folder.file(name.strip() or self.autosave_name), []
        is_cloud = path.suffix.lower() == CLOUD_SUFFIX
        with self._filing:
            with self._fusing:
                snapshot, state = self.mapper.snapshot(), {} if is_cloud else self.mapper.state()
                self._follow_keyframes()
            if not len(snapshot.points):
                raise Ground3dError("The map is empty, so nothing was saved.")

            def make_way() -> None:
                if self._written.get(path) != _mark(path, snapshot.epoch):
                    asides.append(self.folder.set_aside(path))

            self.folder.create()
            write_map(path, SavedMap(snapshot, state, self.shelf.all()), make_way)
            self._written[path] = _mark(path, snapshot.epoch)
        return f"Saved {path}.{_kept_as(*asides)}"

    def load(self, name: str) -> str:
        with self._filing:
            path = self.folder.existing(name.strip() or self.autosave_name)
            saved = read_map(path)
            if path != self.folder.file(self.autosave_name):
                self._autosave_before_leaving()
            self._restore(path, saved, was_asked_for=True)
        return f"Loaded {path}. It gives grasps and goals, and mapping goes on, once the camera's depth agrees with it."

    def reset(self) -> str:
        with self._filing, self._fusing:
            self._autosave_before_leaving()
            return f"The map starts anew.{_kept_as(self._start_anew())}"

    def restore_autosave(self) -> None:
        if self._autosaves and (path := self.folder.file(self.autosave_name)).exists():
            with self._filing:
                self._restore(path, read_map(path), was_asked_for=False)
            logger.info("Restored %s.", path)

    def autosave(self) -> None:
        """Save, if there is anything new and it is known to belong to today's origin."""
        with self._filing:
            state = self.mapper.epoch, self.mapper.revision, self.shelf.additions
            if self._autosaves and not self._trial and state != self._autosaved and len(self.mapper.snapshot().points):
                self.save("")
                self._autosaved = state
                with suppress(OSError):
                    self.folder.thin_out(self.folder.file(self.autosave_name))

    def _autosave_before_leaving(self) -> None:
        try:
            self.autosave()
        except Ground3dError as error:
            logger.warning("What was mapped since the last autosave is not kept. %s", error)

    def _fuse(self, *frames: Frame) -> bool:
        count = sum(map(self.mapper.integrate, frames))
        self.fused += count
        return count > 0

    def _follow_keyframes(self) -> None:
        keyframes = self.mapper.snapshot().keyframes
        self.shelf.follow(keyframes.values())
        self._shelved_ids = tuple(keyframes)

    def _restore(self, path: Path, saved: SavedMap, was_asked_for: bool) -> None:
        if "block_distance" not in saved.state:
            raise Ground3dError(f"{path} was made from a bare cloud. It can be asked about, but not mapped on.")
        with self._fusing:
            try:
                self.mapper.restore(saved.state)
            except Ground3dError as error:
                raise Ground3dError(f"Cannot load {path}. {error}") from error
            self._trial, self._was_asked_for, self._aside = Trial(), was_asked_for, None
            self._restored_at = self.mapper.epoch, self.mapper.revision
            self._follow_keyframes()
            if len(self._shelved_ids) == len(saved.snapshot.keyframes):  # under smaller limits, the file holds more
                self._written[path] = _mark(path, self.mapper.epoch)
            for each in saved.understanding:
                self.shelf.put(each)

    def _start_anew(self) -> Path | None:
        """The autosave is set aside at once, or a restart would bring the old map back."""
        try:
            aside = self.folder.set_aside(self.folder.file(self.autosave_name)) if self._autosaves else None
        except (OSError, Ground3dError) as error:
            aside = None
            logger.warning("The autosave stays as it is: %s", error)
        self.mapper.reset()
        self._trial = self._aside = None
        return aside

    def _judge(self, trial: Trial, frame: Frame) -> None:
        verdict = trial.judge(frame, self.mapper.agreement(frame))
        if verdict is Verdict.AGREES:
            logger.info("The camera's depth agrees with the restored map; mapping goes on from it.")
            self._trial = None
            self._fuse(*trial.frames)
        elif verdict is not Verdict.OPEN and not self._was_asked_for:
            keyframes = self.mapper.snapshot().keyframes.values()
            aside, cause = self._start_anew(), "disagrees with"
            if verdict is Verdict.CANNOT_TELL:
                cause = "does not yet show enough of"
                if aside and not self._settings.fixed_camera:
                    self._aside = _SetAside(aside, list(map(Samples.of, keyframes)))
            logger.warning("The camera's depth %s the restored map, so a new one begins.%s", cause, _kept_as(aside))
            self._fuse(frame)

    def _look_back(self, aside: _SetAside, frame: Frame) -> None:
        verdict = aside.trial.judge(frame, agreement(Samples.of(frame), aside.keyframes))
        if verdict in (Verdict.AGREES, Verdict.DISAGREES):
            self._aside = None
        if verdict is Verdict.AGREES:
            newer, understanding = self.mapper.snapshot().keyframes.values(), self.shelf.all()
            self._restore(aside.path, read_map(aside.path), was_asked_for=False)
            self._trial = None
            for each in (*newer, frame):
                self.mapper.integrate(each)
            self._follow_keyframes()
            for kept in understanding:
                self.shelf.put(kept)
            logger.info("The camera's depth agrees with %s after all; mapping goes on from it.", aside.path)


def _mark(path: Path, epoch: int) -> tuple[int, ...]:
    """Changes with the map, and when someone else writes the file."""
    with suppress(OSError):
        status = path.stat()
        return epoch, status.st_mtime_ns, status.st_size
    return ()


def _kept_as(aside: Path | None = None) -> str:
    return f" The earlier map is kept as {aside.stem}." if aside else ""
