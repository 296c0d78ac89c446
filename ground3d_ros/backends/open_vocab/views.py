"""The views of a map's keyframes, as these come, go and move."""

import logging
import threading
from collections.abc import Iterable, Mapping

from ground3d_ros.backends.open_vocab.blanks import inherited
from ground3d_ros.backends.open_vocab.images import upright
from ground3d_ros.backends.open_vocab.networks import Networks
from ground3d_ros.backends.open_vocab.view import LAYOUT, View
from ground3d_ros.mapping.understanding import Understanding, fingerprint
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

logger = logging.getLogger(__name__)


class Views:
    """Safe to share between threads."""

    def __init__(self, networks: Networks) -> None:
        self.maker = f"open_vocab {LAYOUT} {networks.weights_digest}"
        self._networks = networks
        self._of_keyframe: dict[Frame, View | None] = {}  # oldest first; replaced, never written to
        self._changing = threading.Lock()

    def follow(self, keyframes: Iterable[Frame]) -> None:
        """A keyframe that comes back moved, a little blanked or in another map keeps what was worked out."""
        with self._changing:
            known = self._of_keyframe
            former = {keyframe: view for keyframe, view in known.items() if view}
            self._of_keyframe = {each: known[each] if each in known else self._heir(each, former) for each in keyframes}

    def ready(self) -> list[View]:
        return [view for view in self._of_keyframe.values() if view]

    def waiting(self) -> list[Frame]:
        return [keyframe for keyframe, view in self._of_keyframe.items() if not view]

    def fingerprints(self) -> set[int]:
        return {fingerprint(keyframe) for keyframe, view in self._of_keyframe.items() if view}

    def add(self, keyframe: Frame, view: View) -> None:
        with self._changing:
            if keyframe in self._of_keyframe:
                self._of_keyframe = self._of_keyframe | {keyframe: view}
            else:  # it has gone meanwhile, or come back changed
                self._of_keyframe = self._of_keyframe | {
                    each: self._heir(each, {keyframe: view}) for each in self.waiting()
                }

    def understanding(self, wanted: int) -> Understanding | None:
        for keyframe, view in self._of_keyframe.items():
            if view and fingerprint(keyframe) == wanted:
                return Understanding(wanted, self.maker, view.arrays())
        return None

    def recall(self, kept: Understanding) -> None:
        with self._changing:
            fitting = [each for each in self.waiting() if (fingerprint(each), self.maker) == kept.key]
            self._of_keyframe = self._of_keyframe | {each: self._rebuilt(each, kept.arrays) for each in fitting}

    def _heir(self, keyframe: Frame, former: Mapping[Frame, View]) -> View | None:
        for other, view in former.items():
            arrays = (
                view.arrays() if fingerprint(other) == fingerprint(keyframe) else inherited(view, upright(keyframe))
            )
            if arrays:
                return self._rebuilt(keyframe, arrays)
        return None

    def _rebuilt(self, keyframe: Frame, arrays: Mapping[str, Array]) -> View | None:
        try:
            return View(upright(keyframe), self._networks, arrays)
        except (LookupError, TypeError, ValueError) as error:
            logger.warning("A keyframe will be understood anew, since its kept arrays do not fit: %r", error)
            return None
