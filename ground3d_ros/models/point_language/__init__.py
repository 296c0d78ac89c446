"""What both papers share: superpoints in, point tokens in a language model, masks from its states."""
