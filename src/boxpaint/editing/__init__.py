"""Changing a picture to match a new layout, by drawing only around what differs."""
