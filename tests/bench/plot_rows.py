"""Plots time against m from the output of `ptxgen bench --cublas --json`: plot_rows.py RESULTS.json PICTURE.png"""

import json
import sys
from pathlib import Path

from matplotlib import pyplot
from matplotlib.ticker import NullFormatter, ScalarFormatter

LINES = [
    ("cublas_us", "cuBLAS", "s-", "tab:orange"),
    ("us", "ptxgen", "o-", "tab:blue"),
    ("floor_us", "floor", "--", "grey"),
]


def main(results_file: str, picture: str) -> None:
    results = json.loads(Path(results_file).read_text())
    names = list(dict.fromkeys(row["name"] for row in results["rows"]))
    figure, panels = pyplot.subplots(1, len(names), figsize=(3.2 * len(names), 3.6), sharey=True, squeeze=False)
    for name, panel in zip(names, panels[0]):
        for key, label, style, colour in LINES:
            points = [(row["m"], row[key]) for row in results["rows"] if row["name"] == name and row[key]]
            panel.plot(*zip(*points), style, label=label, color=colour, markersize=3, linewidth=1)
        panel.set(title=name, xlabel="m", xscale="log", yscale="log")
        panel.set_xticks([4**power for power in range(7)])
        panel.set_yticks([10, 30, 100, 300])
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_formatter(ScalarFormatter())
            axis.set_minor_formatter(NullFormatter())
        panel.grid(alpha=0.3)
    panels[0][0].set_ylabel(f"microseconds on an {results['device']}")
    panels[0][0].legend()
    figure.tight_layout()
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
