"""The tokenizer and adapters of Fase3D (arXiv 2602.23153)."""
