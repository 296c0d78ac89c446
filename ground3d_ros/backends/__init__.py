"""What picks the points."""
