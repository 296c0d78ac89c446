"""Every step beside its peer, each in a process of its own.

python -m benchmarks RECORDING
"""

import subprocess
import sys
import tempfile
from pathlib import Path


def main(recording: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        saved = str(Path(folder, "room.npz"))
        for name, *arguments in (
            ("fusion", recording),
            ("service", recording, saved),
            ("keyframes", saved),
            ("commands", saved),
            ("questions", saved),
        ):
            print(f"\n== {name}", flush=True)
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)


if __name__ == "__main__":
    main(sys.argv[1])
