"""Noise schedules, the denoiser contract, guidance, tiling and solvers. Knows no network."""
