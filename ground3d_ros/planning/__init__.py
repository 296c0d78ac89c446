"""Grasps, collision shapes and navigation goals: geometry in, targets for a planner out."""
