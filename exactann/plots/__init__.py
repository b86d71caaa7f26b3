"""Pictures of one 2-D query, drawn from the real structures. They are for the eye: no float here decides anything."""

from exactann.runtime.extras import require

require("matplotlib", "plot", "drawing")

from exactann.plots.cover import plot_cover  # noqa: E402
from exactann.plots.graph import plot_failures  # noqa: E402
from exactann.plots.query import plot_query  # noqa: E402

__all__ = ["plot_cover", "plot_failures", "plot_query"]
