"""Plan and points in, answer out."""
