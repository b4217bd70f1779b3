"""Reprint every accuracy and speed figure beside its target.

python -m benchmarks [SECTION...] [--data DIRECTORY] [--part test]
"""

from benchmarks import accuracy, capture, false_hits, formats, latents, overheads, patterns, peers, speed
from benchmarks.data import run_sections

modules = accuracy, latents, false_hits, formats, capture, patterns, peers, speed, overheads
run_sections(__doc__, {name: section for module in modules for name, section in module.SECTIONS.items()})
