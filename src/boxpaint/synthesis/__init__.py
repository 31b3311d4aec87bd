"""Labelled synthetic data: new layouts, the check by a detector, and the data set on disk."""
