"""The plot of validation score against learning rate."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from hsrnn_dist.reports.charts import svg
from hsrnn_dist.sweeps.settings import Case, Setting
from hsrnn_dist.sweeps.summary import describe

_RATE = "train.lr"
_MOST_LINES = 10


def rate_plot(cases: Sequence[Case]) -> str | None:
    """SVG, or None if the rate was not swept."""
    scored = [
        (case, setting)
        for case in cases
        for setting in case.settings
        if setting.status != "failed" and _RATE in setting.values
    ]
    if not scored:
        return None
    lines: dict[str, list[Setting]] = defaultdict(list)
    for _, setting in scored:
        lines[describe({key: value for key, value in setting.values.items() if key != _RATE})].append(setting)
    # A search gives each point values of its own, and then there is nothing to join.
    is_grid = len(lines) <= _MOST_LINES
    if not is_grid:
        lines = {describe(case.values): [own for other, own in scored if other is case] for case in cases}

    def draw(axes: Any) -> None:
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        for name, settings in lines.items():
            settings = sorted(settings, key=_rate)
            rates, scores = list(map(_rate, settings)), [setting.score for setting in settings]
            style: Any = {"linestyle": "-" if is_grid else "", "capsize": 2, "elinewidth": 0.6}
            colour = axes.errorbar(rates, scores, list(map(_deviation, settings)), label=name, **style)[
                0
            ].get_color()
            faces = [colour if setting.status == "finished" else "white" for setting in settings]
            axes.scatter(rates, scores, facecolors=faces, edgecolors=colour, zorder=3)
        if any(setting.status == "stopped" for _, setting in scored):
            axes.set_title("Hollow points were stopped early", fontsize="small", loc="right")

    return svg(draw, (7, 4.2), xscale="log", xlabel="Learning rate", ylabel="Mean validation score")


def _rate(setting: Setting) -> float:
    return setting.trials[0].config.train.lr


def _deviation(setting: Setting) -> float:
    return statistics.stdev(setting.scores) if len(setting.trials) > 1 else 0
