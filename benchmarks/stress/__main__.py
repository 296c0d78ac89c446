"""Stresses the real nodes over DDS on this machine alone, and prints what happened.

Usage: python -m benchmarks.stress [SCENARIO ...] [--minutes 30] [--source RECORDING]. It exits with 1 if a claim fails.
"""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks.stress import callers, files, malformed, restarts, soak
from benchmarks.stress.footage import write_footage
from benchmarks.stress.rig import Rig

SCENARIOS = {
    "soak": soak.soak,
    "callers": callers.callers,
    "restarts": restarts.restarts,
    "resets": restarts.resets,
    "clocks": restarts.clocks,
    "malformed": malformed.malformed,
    "disk": files.full_disk,
    "kills": files.kills,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"of {', '.join(SCENARIOS)}; else all")
    parser.add_argument("--source", type=Path, help="a recording with poses to loop; else the demo's frame, panned")
    parser.add_argument("--things", nargs="+", default=["motorcycle", "bench", "shelf"], help="nouns that it shows")
    parser.add_argument("--rate-hz", type=float, default=30, help="of the camera")
    parser.add_argument("--minutes", type=float, default=30, help="of the soak")
    parser.add_argument("--kills", type=int, default=100, help="in the middle of a save")
    parser.add_argument("--messages", type=int, default=10_000, help="malformed frames, and as many questions")
    parser.add_argument("--logs", type=Path, default=Path("out/stress"), help="where the nodes' logs go")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - SCENARIOS.keys():
        parser.error(f"there is no scenario {min(unknown)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the nodes end too
    with tempfile.TemporaryDirectory() as folder:
        write_footage(options.source, Path(folder))
        with Rig(Path(folder), options) as rig:
            for name in options.scenarios or SCENARIOS:
                print(f"\n{name}", flush=True)
                SCENARIOS[name](rig)
                rig.check_nodes()
            return int(rig.failures > 0)


if __name__ == "__main__":
    sys.exit(main())
