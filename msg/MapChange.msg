# What takes a copy of the map from base_revision to revision. Internal to the two nodes.
# It is sent even when nothing has changed, so that a listener notices a gap, a restart or silence.

std_msgs/Header header  # when it was sent, by the wall clock, and the map's frame
string problem          # why no frame is being fused; empty while they are
float64 clock_s         # when it was sent, by perception's ROS clock
uint32 last_object_id   # the highest that an answer has given out
uint8 trust             # 0: the map is in today's origin; 1: restored and unchecked; 2: restored and in doubt

uint64 epoch            # changes when the map starts anew
uint64 base_revision    # 0 for the whole state
uint64 revision

int64[] block_keys      # the blocks whose surface is replaced
int32[] block_sizes     # points in each; 0 removes the block
float64[] block_seen_s  # when depth last fell on each
float32[] points        # x, y, z, block after block
uint8[] colors          # r, g, b
float32[] normals

uint64[] keyframe_ids   # all that exist now
Keyframe[] new_keyframes
uint64[] fingerprints   # of all that exist now
string[] makers         # of the understanding that perception keeps for each; empty for none

float64 voxel_size_m
float64[16] map_from_viewer  # row by row
float64 stamp_s              # of the newest fused frame
bool up_is_estimated
uint32 evicted_keyframes
