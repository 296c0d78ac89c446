"""Which sightings are one thing."""

import numpy as np
import pytest

from ground3d_ros.backends.open_vocab.merging import Comparison
from ground3d_ros.backends.open_vocab.region import Region
from ground3d_ros.backends.open_vocab.sightings import Sighting


def sighting(frame, mask):
    region = Region(frame, frame.color, np.packbits(mask), np.zeros(1), 2.0, np.zeros(4), np.packbits(mask))
    return Sighting(region, "crate", 2.0)


@pytest.mark.parametrize(("is_cut", "things"), [(False, 1), (True, 2)])
def test_views_of_one_thing_merge_unless_one_holds_it_as_two(room, is_cut, things):
    frames = [room.frame(pose=pose) for pose in room.orbit(12)[:3]]
    *masks, last = [(frame.color == room.crate[2]).all(axis=2) for frame in frames]
    is_left = np.arange(last.shape[1]) < last.shape[1] // 2
    sightings = [*map(sighting, frames, masks)]
    sightings += [sighting(frames[-1], mask) for mask in ((last & is_left, last & ~is_left) if is_cut else (last,))]
    assert len(Comparison(sightings, frames, ()).groups()) == things
