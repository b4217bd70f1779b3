"""Measure accuracy on labelled datasets: an `Evaluator` runs a `System` on a `Dataset`, and gives a `ScoreTable`."""

import lazy_loader

# The public names are listed in __init__.pyi, and imported on first access.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
