"""Charts as SVG whose text stays text."""

import io
import warnings
from collections.abc import Callable
from typing import Any

_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "hsrnn", "text.parse_math": False}


def svg(draw: Callable[[Any], object], size: tuple[float, float] = (4.6, 3.2), **labels: str) -> str:
    """`draw` gets the axes, and `labels` are their properties."""
    import matplotlib
    from matplotlib.figure import Figure

    # It warns of Chinese that its own fonts lack. The browser has the glyphs.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        axes = (figure := Figure(figsize=size, layout="constrained")).add_subplot(**labels)
        draw(axes)
        axes.grid(alpha=0.3)
        if len(axes.get_legend_handles_labels()[1]) > 1:
            axes.legend(fontsize="small")
        figure.savefig(out := io.StringIO(), format="svg", metadata={"Date": None, "Creator": None})
    return out.getvalue()
