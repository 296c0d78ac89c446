"""Frames, and the cameras, messages and files that they come from."""
