"""One module for each annotation format. Its `read` takes a source and its files, and returns entries."""
