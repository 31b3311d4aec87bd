"""What each recipe picks for a run: the model, the optimisation and the augmentation."""
