"""Making data sets, training on them and scoring a backend."""
