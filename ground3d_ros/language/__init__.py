"""Question in, typed plan out."""
