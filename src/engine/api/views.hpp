// A container, as Docker's API shows one.
#pragma once

#include "engine/objects/inventory.hpp"

namespace cofferdam::engine {

Json show_in_full(const Inventory& engine, const Particulars& container);
Json show_in_list(const Inventory& engine, const Particulars& container);

}  // namespace cofferdam::engine
