"""Fusion, keyframes and snapshots."""
