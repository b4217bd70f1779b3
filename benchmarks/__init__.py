"""Commands that reprint the figures in the docs."""
