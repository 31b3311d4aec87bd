"""Output folders: manifest, lock, resume and sharding."""
