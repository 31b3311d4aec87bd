"""Annotated photos in the formats that people have. No torch."""
