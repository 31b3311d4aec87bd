"""Text-to-image models from diffusers, as denoisers."""
