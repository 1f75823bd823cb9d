"""Which experts each row picks. The time follows the number in use, so the draw is that of `ptxgen bench`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count

Ids = list[int]
MASK = 2**64 - 1


def split_mix() -> Iterator[int]:
    """The stream of generator/check/random.hpp for a seed of zero."""
    for step in count(1):
        z = step * 0x9E3779B97F4A7C15 & MASK
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
        z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
        yield z ^ z >> 31


def routings(experts: int, top_k: int, rows: int) -> list[Ids]:
    """One choice, `top_k` ids for each row, renamed as many times as can be without any expert serving twice."""
    order, stream = list(range(experts)), split_mix()

    def draw(wanted: int) -> Ids:
        for i in range(wanted):
            j = i + ((next(stream) >> 32) * (experts - i) >> 32)
            order[i], order[j] = order[j], order[i]
        return order[:wanted]

    rank_of: dict[int, int] = {}
    ranks = [rank_of.setdefault(expert, len(rank_of)) for _ in range(rows) for expert in draw(top_k)]
    names, used = draw(experts), len(rank_of)
    return [[names[first + rank] for rank in ranks] for first in range(0, experts - used + 1, used)]


def places_by_expert(ids: Ids) -> dict[int, list[int]]:
    places = defaultdict(list)
    for place, expert in enumerate(ids):
        places[expert].append(place)
    return dict(sorted(places.items()))


def tiles(ids: Ids, height: int) -> tuple[list[int], Ids]:
    """The places of `ids` in tiles of one expert each, filled up with a place past the end, and each tile's expert."""
    places, experts = [], []
    for expert, own in places_by_expert(ids).items():
        whole = own + [len(ids)] * (-len(own) % height)
        places += whole
        experts += [expert] * (len(whole) // height)
    return places, experts
