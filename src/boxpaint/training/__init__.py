"""One loop with checkpoints, and the recipes that run on it."""
