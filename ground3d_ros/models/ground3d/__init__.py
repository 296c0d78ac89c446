"""The encoder of Ground3D-LMM (arXiv 2607.05493), and its released checkpoints."""
