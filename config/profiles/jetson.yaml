# A Jetson Orin, whose GPU shares 8 GB or more with everything else.
memory_budget_mb: 500
max_keyframes: 32
change_period_s: 1.0
map_period_s: 5.0
# The ground3d backend; 4bit needs the extra of that name.
precision: 4bit
max_regions: 1
prefix_cache_mb: 400
