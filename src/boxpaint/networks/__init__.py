"""The LayoutDiffusion network. Reads no file."""
