"""The `ground3d` command with a backend that finds nothing, for tests of its input and output alone."""

import sys

from ground3d_ros import engine
from ground3d_ros.backends.protocol import Grounding
from ground3d_ros.cli.main import main


class FindsNothing:
    needs_plan, pending = True, 0

    def __init__(self, settings):
        pass

    def update(self, snapshot):
        pass

    def ground(self, query):
        return Grounding()


if __name__ == "__main__":
    engine.create_backend = FindsNothing
    sys.exit(main())
