"""Turns results into Markdown, and puts it between `<!-- compare:NAME -->` and `<!-- /compare:NAME -->`."""

import csv
import re
import textwrap
from collections import Counter
from statistics import geometric_mean

from cases import EINSUM_SETS, Case, is_routed
from peers import FP4, FP8, FP8_BY_FP8, PEERS, Q4_K
from results import Results

HEADLINE_FORMATS = {Q4_K: "Q4_K", FP4: "FP4", FP8: "FP8", FP8_BY_FP8: "FP8 x FP8"}
HEADLINE_ROWS = (1, 8, 16, 64, 128, 512, 2048)
SET_TITLES = {
    "models": "Real models, fitted",
    "tccg": "TCCG, fitted",
    "transposes": "Transposes, fitted",
    "held-out-models": "Models, held out",
    "held-out-tccg": "TCCG's kind, held out",
    "held-out-transposes": "Transposes, held out",
    "hard": "Hard cases, fitted",
    "streaming": "Streaming",
}
STAGE_TITLES = {"norm": "a norm", "gate": "a gate", "residual": "a residual"}
NOT_MEASURED = "not part of the run"
MOST_REASONS = 3
# Up to here a linear is bound by reading its weights, so the floor says more than cuBLAS on larger ones.
FEW_ROWS = 16


class BadMarkers(Exception):
    pass


def table(heading, rows):
    lines = ["| " + " | ".join(str(cell).replace("|", "\\|") for cell in row) + " |" for row in [heading, *rows]]
    return "\n".join([lines[0], "|" + "---|" * len(heading), *lines[1:]])


def paragraph(text):
    return textwrap.fill(text, 120, break_on_hyphens=False)


def grouped(cases, key):
    groups = {}
    for case in cases:
        groups.setdefault(key(case), []).append(case)
    return groups


def format_of(case):
    return case["weight"], case["input"]


def weight_title(case: Case) -> str:
    return f"`{case['weight']}`{' experts' * is_routed(case)}"


def linear_order(case: Case) -> tuple[int | str, ...]:
    order = list(dict.fromkeys(weight for weight, _ in HEADLINE_FORMATS))
    rank = order.index(case["weight"]) if case["weight"] in order else len(order)
    return is_routed(case), rank, *format_of(case), case["m"], case["n"] * case["k"], case["k"]


def input_title(case: Case) -> str:
    return f"`{case['input']}`" + (f" in `{case['precision']}`" if "precision" in case else "")


def stages_title(case: Case) -> str:
    return "".join(f", with {text}" for key, text in STAGE_TITLES.items() if key in case)


def label(case: Case) -> str:
    if case["m"] is None:
        return f"`{case['name']}`"
    routing = f", {case['top_k']} of {case['experts']} experts" if is_routed(case) else ""
    shape = f"{case['n']} x {case['k']}{routing}{stages_title(case)}"
    return f"`{case['weight']}` x {input_title(case)}, {shape}, m = {case['m']}"


def title(name):
    return PEERS[name].title if name in PEERS else name


def peers_of(cases):
    return [name for name, peer in PEERS.items() if any(map(peer.covers, cases))]


def factor(speed):
    """A loss is bold, and never rounds up to a tie."""
    return f"**{min(speed, 0.99):.2f}x**" if speed < 1 else f"{speed:.2f}x"


def coverage(count, cases):
    return "" if count == len(cases) else f" ({count} of {len(cases)})"


def share_cell(results, name, cases):
    shares = results.shares(name, cases)
    return f"{geometric_mean(shares):.0%}{coverage(len(shares), cases)}" if shares else "no time"


def speed_cell(results, names, cases, with_worst=False):
    if not any(PEERS[name].covers(case) for name in names for case in cases):
        return ""
    speeds = results.speeds(names, cases).values()
    if not speeds:
        return "no time"
    worst = f" / {factor(min(speeds))}" if with_worst else ""
    return f"{factor(geometric_mean(speeds))}{worst}{coverage(len(speeds), cases)}"


def provenance(results):
    dates = " to ".join(dict.fromkeys(run[:10] for run in (results.runs[0], results.runs[-1])))
    runs = "one run" if len(results.runs) == 1 else f"{len(results.runs)} runs"
    return f"{results.device or 'No device'}, {dates}, in {runs}."


def untimed(results, name, cases):
    """The cases that it should have a time for and has none, each with the reason."""
    own = cases if name == "ptxgen" else filter(PEERS[name].covers, cases)
    errors = results.of(name).errors
    return [(case, errors.get(case["id"], NOT_MEASURED)) for case in own if not results.us(name, case)]


def gaps(results, cases):
    lines = []
    for name in ["ptxgen", *peers_of(cases)]:
        missing = untimed(results, name, cases)
        reasons = Counter(reason for _, reason in missing).most_common()
        if len(reasons) == 1 and not any(results.us(name, case) for case in cases):
            lines.append(f"- {title(name)} did not run: {reasons[0][0]}")
            continue
        for reason, count in reasons[:MOST_REASONS]:
            first = next(case for case, why in missing if why == reason)
            others = f" and {count - 1} more" if count > 1 else ""
            lines.append(f"- {title(name)} has no time for {label(first)}{others}: {reason}")
        if rest := sum(count for _, count in reasons[MOST_REASONS:]):
            lines.append(f"- {title(name)} has no time for {rest} more, for other reasons")
    return "\n".join(lines) or "Every peer ran all the cases that it supports."


def peer_table(results, cases):
    rows = []
    for name in peers_of(cases):
        if speeds := results.speeds([name], cases):
            worst = min(speeds, key=speeds.get)
            losses = f"{sum(speed < 1 for speed in speeds.values())} of {len(speeds)}"
            worst_case = f"{factor(speeds[worst])}: {label(results.cases[worst])}"
            rows.append([title(name), losses, worst_case, results.of(name).about])
    return table(["Peer", "Faster than ptxgen in", "ptxgen's worst case", "What was timed"], rows) if rows else ""


def summary(results, cases, heading, groups):
    names = peers_of(cases)
    rows = [
        [*key, share_cell(results, "ptxgen", own), *(speed_cell(results, [name], own, True) for name in names)]
        for key, own in groups.items()
    ]
    legend = (
        "Under each peer is ptxgen's speed over the peer's: the geometric mean, then the worst case. Losses are bold."
    )
    return [
        paragraph(f"{provenance(results)} {legend}"),
        table([*heading, "Share of the floor", *map(title, names)], rows),
        peer_table(results, cases),
        gaps(results, cases),
    ]


def times(results, cases):
    """Rows for a data file. A cell is empty where a peer does not take the case, or gave no time."""
    names = ["ptxgen", *peers_of(cases)]
    rows = [["case", "card", "floor_us", *(f"{name}_us" for name in names)]]
    for case in cases:
        microseconds = [results.floor_us.get(case["id"]), *(results.us(name, case) for name in names)]
        rows.append([label(case).replace("`", ""), results.device, *(f"{us:.1f}" if us else "" for us in microseconds)])
    return rows


def write_times(results, folder):
    for name, cases in grouped(results.cases.values(), lambda case: case["set"]).items():
        folder.mkdir(exist_ok=True)
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(times(results, cases))


def roll_call(results, cases):
    names = peers_of(cases)
    ran = [name for name in names if any(results.us(name, case) for case in cases)]
    timed = [title(name) + (" (on some cases only)" if untimed(results, name, cases) else "") for name in ran]
    absent = [title(name) for name in names if name not in ran]
    return f"Peers: {', '.join(timed) or 'none'}." + (f" Not run: {', '.join(absent)}." if absent else "")


def rows_title(m: int) -> str:
    return f"{m} row{'s' * (m > 1)}"


def headline_cases(results: Results) -> list[Case]:
    """The serving set's dense linears, if the results have them."""
    cases = sorted(results.in_sets("serving") or results.in_sets("linear"), key=linear_order)
    return [case for case in cases if format_of(case) in HEADLINE_FORMATS and not is_routed(case)]


def linear_headline(results, cases):
    counts = sorted({case["m"] for case in cases})

    def cell(own):
        return f"{share_cell(results, 'ptxgen', own)}, {speed_cell(results, PEERS, own)}" if own else ""

    rows = [
        [HEADLINE_FORMATS[key], *(cell([case for case in own if case["m"] == m]) for m in counts)]
        for key, own in grouped(cases, format_of).items()
    ]
    shapes = len({(case["n"], case["k"]) for case in cases})
    return [
        table(["Weights", *map(rows_title, counts)], rows),
        paragraph(
            f"{provenance(results)} A cell has the share of the floor and the speed over each shape's fastest "
            f"peer, as geometric means over {shapes} shapes. Losses are bold. {roll_call(results, cases)}"
        ),
    ]


def formats(results: Results, cases: list[Case]) -> list[str]:
    counts = sorted({case["m"] for case in cases})
    # Each has its title, its peer or None for the floor, and its row counts.
    sections = [
        ("Share of the floor", None, [m for m in counts if m <= FEW_ROWS]),
        ("Over cuBLAS", "cublas", [m for m in counts if m > FEW_ROWS]),
        ("Over ggml", "ggml", counts),
    ]

    def cell(own, name, m):
        if not (own := [case for case in own if case["m"] == m]):
            return ""
        return speed_cell(results, [name], own) if name else share_cell(results, "ptxgen", own)

    heading = [f"{text}: " * (m == ms[0]) + rows_title(m) for text, _, ms in sections for m in ms]
    weights = grouped(sorted(cases, key=lambda case: not PEERS["ggml"].covers(case)), weight_title)
    rows = [[weight, *(cell(own, name, m) for _, name, ms in sections for m in ms)] for weight, own in weights.items()]
    shapes = ", ".join(f"{n} x {k}" for n, k in sorted({(case["n"], case["k"]) for case in cases}))
    return [
        paragraph(
            f"{provenance(results)} The input is `bf16`. Each figure is a geometric mean over n x k = {shapes}. "
            "A factor is ptxgen's speed over the peer's. Losses are bold."
        ),
        table(["Weight", *heading], rows),
        peer_table(results, cases),
        gaps(results, cases),
    ]


def stages(results: Results, cases: list[Case]) -> list[str]:
    """Each kind of linear against the first kind, on the same shapes."""
    kinds = grouped(cases, lambda case: input_title(case) + stages_title(case))
    plain, *others = kinds
    plain_us = {(case["n"], case["k"], case["m"]): results.us("ptxgen", case) for case in kinds[plain]}
    counts = sorted({case["m"] for case in cases})

    def cell(own: list[Case]) -> str:
        pairs = [(results.us("ptxgen", case), plain_us.get((case["n"], case["k"], case["m"]))) for case in own]
        ratios = [us / base for us, base in pairs if us and base]
        return f"{geometric_mean(ratios):.2f}{coverage(len(ratios), own)}" if ratios else "no time"

    rows = [[kind, *(cell([case for case in kinds[kind] if case["m"] == m]) for m in counts)] for kind in others]
    return [
        paragraph(f"{provenance(results)} Each figure is a time over that of a linear with the input {plain}."),
        table(["Input", *map(rows_title, counts)], rows),
    ]


def mma_sync(results: Results, cases: list[Case]) -> list[str]:
    groups = grouped(cases, lambda case: (weight_title(case), f"`{case.get('precision', 'default')}`", case["m"]))
    return summary(results, cases, ["Weight", "Precision", "m"], groups)


def einsum_groups(cases):
    return {(SET_TITLES[name], len(own)): own for name, own in grouped(cases, lambda case: case["set"]).items()}


def einsum_headline(results, cases):
    names = ["ptxgen", *peers_of(cases)]
    rows = []
    for key, own in einsum_groups(cases).items():
        speeds = results.speeds(PEERS, own).values()
        losses = f"{sum(speed < 1 for speed in speeds)} of {len(speeds)}"
        shares = results.shares("ptxgen", own)
        spread = f"{min(shares):.0%} to {max(shares):.0%}" if shares else ""
        rows.append([key[0], *(share_cell(results, name, own) for name in names), spread, losses])
    return [
        table(["Einsums", *map(title, names), "ptxgen's range", "A peer is faster in"], rows),
        paragraph(f"{provenance(results)} Geometric means of the share of the floor. {roll_call(results, cases)}"),
    ]


def blocks(results: Results) -> dict[str, dict[str, str]]:
    """The text of each block by page and name. A family with no cases has none, so its blocks stay as they are."""
    speed, readme = {}, {}
    for name in ("linear", "serving"):
        if cases := sorted(results.in_sets(name), key=linear_order):
            groups = grouped(cases, lambda case: (weight_title(case), f"`{case['input']}`", case["m"]))
            speed[name] = summary(results, cases, ["Weight", "Input", "m"], groups)
    if cases := [case for case in headline_cases(results) if case["m"] in HEADLINE_ROWS]:
        readme["linear-headline"] = linear_headline(results, cases)
    if cases := sorted(results.in_sets("formats"), key=linear_order):
        speed["formats"] = formats(results, cases)
    if cases := results.in_sets("stages"):
        speed["stages"] = stages(results, cases)
    if cases := sorted(results.in_sets("mma-sync"), key=lambda case: ("precision" in case, linear_order(case))):
        speed["mma-sync"] = mma_sync(results, cases)
    if cases := results.in_sets(*EINSUM_SETS):
        speed["einsum"] = summary(results, cases, ["Set", "Cases"], einsum_groups(cases))
        readme["einsum-headline"] = einsum_headline(results, cases)
    pages = {"docs/speed.md": speed, "README.md": readme}
    return {page: {name: "\n\n".join(filter(None, each)) for name, each in own.items()} for page, own in pages.items()}


def with_block(text, name, block):
    """None if the text has no place for the block."""
    opening, closing = f"<!-- compare:{name} -->", f"<!-- /compare:{name} -->"
    found = list(re.finditer(f"{opening}|{closing}", text))
    if not found:
        return None
    if [match[0] for match in found] != [opening, closing]:
        raise BadMarkers(f"expected one {opening} and then one {closing}")
    return f"{text[: found[0].end()]}\n\n{block}\n\n{text[found[1].start() :]}"


def write(results, root):
    """Changes nothing if a marker is wrong. Returns the blocks that have no place, as (page, name) pairs."""
    texts, unplaced = {}, []
    for page, own in blocks(results).items():
        for name, block in own.items():
            try:
                text = with_block(texts.get(page) or (root / page).read_text(), name, block)
            except BadMarkers as error:
                raise BadMarkers(f"{root / page}: {error}") from None
            if text is None:
                unplaced.append((page, name))
            else:
                texts[page] = text
    for page, text in texts.items():
        (root / page).write_text(text)
    write_times(results, root / "docs/times")
    return unplaced
