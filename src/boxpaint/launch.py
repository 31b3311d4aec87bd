"""This process's place among those that `torchrun` or `accelerate launch` started. No torch."""

import os


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def process_index() -> int:
    return int(os.environ.get("RANK", 0))


def index_on_machine() -> int:
    return int(os.environ.get("LOCAL_RANK", 0))
