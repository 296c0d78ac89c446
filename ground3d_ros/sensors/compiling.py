"""Tells whoever waits for Numba why."""

import logging
from functools import cache

from numba.core import event

logger = logging.getLogger(__name__)

COMPILING = "Compiling the mapping kernels for this machine. It takes up to a minute, and the result is kept."


class _Notice(event.Listener):
    """Numba sends no event for a kernel that it finds in its cache."""

    is_given = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.is_given and compilation.data["dispatcher"].py_func.__module__.startswith("ground3d_ros."):
            self.is_given = True
            logger.info(COMPILING)

    def on_end(self, compilation: event.Event) -> None:
        pass


NOTICE = _Notice()


@cache
def announce_compiling() -> None:
    """From now on, log once if a kernel has to be compiled."""
    event.register("numba:compile", NOTICE)
