"""The 2D foundation models of the open_vocab backend, with arrays in and arrays out."""
