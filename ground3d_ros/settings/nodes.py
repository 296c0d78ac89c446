"""Settings that only the ROS nodes read."""

from dataclasses import dataclass

from ground3d_ros.settings.setting import setting

MAX_TIMEOUT_S = 3600.0


@dataclass(frozen=True)
class NodeSettings:
    map_frame: str = setting("map", "The TF frame that the map is built in. Its z axis must point up.")
    camera_qos: str = setting(
        "auto",
        "Reliability of the camera subscriptions. With auto, the publisher's.",
        choices=("auto", "reliable", "best_effort"),
    )
    change_period_s: float = setting(0.5, "Time between map changes sent to the query node.", between=(0.05, 2.0))
    map_period_s: float = setting(2.0, "Time between clouds on ground3d/map.", between=(0.1, 600.0))
    timeout_s: float = setting(60.0, "For a request that sets no timeout.", between=(0.1, MAX_TIMEOUT_S))
    grasp_max_age_s: float = setting(2.0, "A grasp needs a view of the thing this recent.", between=(0.1, 1e6))
    maps_folder: str = setting("", "Where maps are saved and loaded. Unset: ~/.local/share/ground3d/maps.")
    start_map: str = setting("", "The name of a saved map to start from, in place of the autosave.")
    autosave: bool = setting(True, "Save the map now and then, and restore it at the start. Never with a source.")
    autosave_period_s: float = setting(40.0, "Time between autosaves of a map that changes.", between=(0.05, 86400))
    source: str = setting("", "The recording that the replay node streams.")
    replay_rate_hz: float = setting(30.0, "The most frames that the replay node sends a second.", between=(0.01, 1000))
    replay_every_frame: bool = setting(True, "The replay node waits for each frame to be fused, so none is dropped.")
