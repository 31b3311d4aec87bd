"""Model folders, the authors' checkpoints and codecs."""
