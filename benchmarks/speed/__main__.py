"""Times each interface on small and large inputs, beside its baseline in the same run.

python benchmarks/speed [PART ...]
"""

import argparse

import interfaces
import jobs
import networks
import pictures

PARTS = {
    "network": networks.published_pass,
    "sampling": pictures.sampling,
    "layers": pictures.layers,
    "editing": pictures.editing,
    "http": interfaces.http,
    "commands": interfaces.commands,
    "training": jobs.training,
    "synth": jobs.synthesis,
    "ap": jobs.average_precision,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; default: all")
    for name in parser.parse_args().parts or PARTS:
        PARTS[name]()
