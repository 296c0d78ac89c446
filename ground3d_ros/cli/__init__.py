"""The `ground3d` command."""
