# A desktop with a CUDA card.
memory_budget_mb: 4000
max_keyframes: 128
change_period_s: 0.25
map_period_s: 1.0
# The ground3d and fase3d backends.
prefix_cache_mb: 2400
