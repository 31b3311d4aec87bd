"""Layered rendering (LRDiff, Qi et al. 2024): a layout as layers, and the denoiser that blends them."""
