"""The base class of the types that draw themselves, in a notebook or on Matplotlib axes."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Drawable:
    """Delegates to `visualization.notebook`, which is imported on first use because Matplotlib is slow to load."""

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw on the Matplotlib axes `ax`, by default pyplot's current ones, over their content, and return them."""
        from ridgeflow.visualization.notebook import plot_object

        return plot_object(self, ax)

    def _repr_png_(self) -> bytes:
        from ridgeflow.visualization.notebook import render_png

        return render_png(self)
