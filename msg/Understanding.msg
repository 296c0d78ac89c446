# What models have worked out about one keyframe. Internal to the two nodes.

uint64 fingerprint  # of the keyframe's pixels
string maker        # the backend and its weights
uint8[] arrays      # named arrays, in the safetensors format
