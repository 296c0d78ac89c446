# No GPU. A keyframe takes seconds to understand, so fewer are kept.
device: cpu
max_keyframes: 32
change_period_s: 1.0
map_period_s: 5.0
timeout_s: 180.0
# The ground3d and fase3d backends.
max_regions: 1
max_superpoints: 1000
max_reply_tokens: 96
