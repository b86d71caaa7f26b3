"""Pictures in 2-D, drawn from the real structures. They only illustrate: no float here decides anything."""

from exactann.runtime.extras import require

require("matplotlib", "plot", "drawing")

from exactann.plots.lists import plot_cover, plot_failures  # noqa: E402
from exactann.plots.query import plot_query  # noqa: E402

__all__ = ["plot_cover", "plot_failures", "plot_query"]
