"""Noise schedules, the denoiser contract, guidance, tiling and solvers. Independent of any network."""
