"""What the ground3d and fase3d backends share."""
