"""The pictures in docs/. They need matplotlib."""

import math
from statistics import geometric_mean

from cases import EINSUM_SETS
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, ScalarFormatter
from peers import PEERS
from report import HEADLINE_FORMATS, SET_TITLES, format_of, grouped, headline_cases, title

NAMES = ["ptxgen", *PEERS]
STYLES = {name: {"color": f"C{i}", "marker": "os^vDP<>"[i % 8], "label": title(name)} for i, name in enumerate(NAMES)}


def panels_for(count):
    rows, columns = (1, count) if count <= 4 else (math.ceil(count / 3), 3)
    figure = Figure(figsize=(max(3.2 * columns, 6), 0.7 + 3.2 * rows), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for unused in panels[count:]:
        unused.remove()
    return figure, panels[:count]


def plain_numbers(axis):
    axis.set_major_formatter(ScalarFormatter())
    axis.set_minor_formatter(NullFormatter())


def save(figure, path):
    lines = {line.get_label(): line for panel in figure.axes for line in panel.get_lines()}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=max(1, len(lines)), frameon=False)
    for panel in figure.axes:
        panel.grid(alpha=0.3)
    figure.savefig(path, dpi=110)


def label_shares(panel, results):
    panel.set_ylim(bottom=0)
    panel.set_ylabel(f"share of the floor, {results.device}")
    panel.yaxis.set_major_formatter(PercentFormatter(1))


def linear_peers(results, cases, path):
    formats = {name: own for key, name in HEADLINE_FORMATS.items() if (own := grouped(cases, format_of).get(key))}
    figure, panels = panels_for(len(formats))
    for panel, (heading, own) in zip(panels, formats.items(), strict=True):
        by_rows = dict(sorted(grouped(own, lambda case: case["m"]).items()))
        for name in NAMES:
            # A mean over fewer shapes would not be comparable with the others.
            shares = {m: each for m, same in by_rows.items() if len(each := results.shares(name, same)) == len(same)}
            if shares:
                panel.plot(list(shares), list(map(geometric_mean, shares.values())), markersize=4, **STYLES[name])
        panel.set(title=heading, xlabel="m", xscale="log")
        panel.set_xticks([m for m in by_rows if m in (1, 8, 32, 128, 512, 2048)])
        plain_numbers(panel.xaxis)
    label_shares(panels[0], results)
    save(figure, path)


def einsum_peers(results, cases, path):
    sets = grouped(cases, lambda case: case["set"])
    figure, panels = panels_for(len(sets))
    for panel, (heading, own) in zip(panels, sets.items(), strict=True):
        own = sorted(own, key=lambda case: results.shares("ptxgen", [case]))
        for name in NAMES:
            if points := [(i, share) for i, case in enumerate(own) for share in results.shares(name, [case])]:
                panel.plot(*zip(*points), linestyle="", markersize=4, **STYLES[name])
        panel.set(title=SET_TITLES[heading], xlabel="cases, by ptxgen's share", xticks=[])
    label_shares(panels[0], results)
    save(figure, path)


def time_against_rows(results, cases, path):
    kernels = grouped(cases, lambda case: case["name"])
    figure, panels = panels_for(len(kernels))
    for panel, (heading, own) in zip(panels, kernels.items(), strict=True):
        lines = [(results.of(name).us, STYLES[name]) for name in ("cublas", "ptxgen")]
        for times, style in [*lines, (results.floor_us, {"color": "grey", "linestyle": "--", "label": "floor"})]:
            if points := sorted((case["m"], times[case["id"]]) for case in own if case["id"] in times):
                panel.plot(*zip(*points), markersize=3, linewidth=1, **style)
        panel.set(title=heading, xlabel="m", xscale="log", yscale="log")
        panel.set_xticks([4**power for power in range(7)])
        panel.set_yticks([10, 30, 100, 300])
        plain_numbers(panel.xaxis)
        plain_numbers(panel.yaxis)
    panels[0].set_ylabel(f"microseconds, {results.device}")
    save(figure, path)


def write(results, folder):
    for plot, cases in [
        (linear_peers, headline_cases(results)),
        (einsum_peers, results.in_sets(*EINSUM_SETS)),
        (time_against_rows, results.in_sets("rows")),
    ]:
        if results.shares("ptxgen", cases):
            plot(results, cases, folder / f"{plot.__name__}.png")
