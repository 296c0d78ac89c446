"""Kills in the middle of a save, and a disk that is full."""

import random
import resource
import time

from ground3d_ros import Ground3dError
from ground3d_ros.mapping.saved import read_map

LIMIT_BYTES = 2**20


def kills(rig):
    """Each new perception node restores the map, confirms it, maps on, saves, and is killed during its next save."""
    rig.kill("query")
    for part in ("tf", "camera"):
        rig.start(part)
    folder, chance = rig.folder / "kills", random.Random(0)
    caught = tried = lost = revision = 0
    while caught < rig.options.kills and tried < 5 * rig.options.kills:
        pid = rig.start("perception", maps_folder=folder, autosave_period_s=0.05).pid

        def is_saving(pid=pid):
            return any(folder.glob(f".*.{pid}.part"))

        rig.wait_for(is_saving, "a save", 0.001)
        started_s = time.monotonic()
        rig.wait_for(lambda: not is_saving(), "a save's end", 0.001)
        took_s = time.monotonic() - started_s
        rig.wait_for(is_saving, "a save", 0.001)
        time.sleep(chance.uniform(0, took_s))
        rig.kill("perception")
        tried, caught = tried + 1, caught + is_saving()
        try:
            (path,) = folder.glob("[!.]*")  # a second would mean that the map was not taken up again
            before, revision = revision, read_map(path).snapshot.revision
            lost += revision <= before
        except (Ground3dError, ValueError) as error:
            lost += 1
            print(f"    {error}")
    remains = len(list(folder.glob(".*")))
    rig.claim(
        caught == rig.options.kills and not lost and remains <= 1,
        f"{tried} kills, {caught} of them in mid-save, lost the map {lost} times; {remains} unfinished file remains",
    )


def full_disk(rig):
    """/dev/full has no room from the first byte on, and a limit on file sizes stops a save midway."""
    rig.run_all()
    pid, path = rig.processes["perception"].pid, rig.maps / "full.npz"
    rig.client.save_map(path.name)
    good, limits = path.read_bytes(), resource.prlimit(pid, resource.RLIMIT_FSIZE)
    for is_midway in (False, True):
        if is_midway:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (LIMIT_BYTES, limits[1]))
        else:
            path.with_name(f".{path.name}.{pid}.part").symlink_to("/dev/full")
        try:
            said = rig.client.save_map(path.name)
        except Ground3dError as error:
            said = str(error)
        rig.claim(said.startswith("Cannot write") and path.read_bytes() == good, f"the old save is whole after: {said}")
    rig.wait_for(lambda: "Autosave fails" in rig.figures["perception"]["text"], "a warning")
    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    rig.wait_for(lambda: "Autosave fails" not in rig.figures["perception"]["text"], "an autosave")
    rig.claim(not any(rig.maps.glob(".full*")), "/diagnostics warned that autosave fails, until there was room again")
