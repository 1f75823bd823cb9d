// Each of these adds to what must hold at launch for a tiled route to serve.
#pragma once

#include "emitters/einsum/planning/route.hpp"

namespace ptxgen::emitters {

void require_at_most(Route& route, const Size& size, std::int64_t most);

/// A tile takes as long however empty it is, and a loop nest only as long as its points. So at sizes given at launch,
/// the route holds while its tiles are full enough to beat the loop nest.
void require_full_enough(const Card& card, Route& route, double untiled_microseconds);

/// For a route of one tiled launch, whose axes must be neither empty nor vast.
void require_tileable_sizes(const Card& card, Route& route);

}  // namespace ptxgen::emitters
