"""From layouts to pictures."""
