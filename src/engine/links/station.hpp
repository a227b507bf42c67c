// Which container may reach which, and by what names. Pure.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>
#include "engine/terms/recipe.hpp"

namespace cofferdam::engine {

/// What a container is to its peers.
struct Station {
  std::string name;
  std::string address;
  std::vector<std::string> names;  ///< That it has on every network, beside `name`.
  std::map<std::string, Endpoint> networks;
  bool borrows_routes = false;
};

/// Nothing if `caller` may not reach `called`. On the network "bridge", where clients put all that names no
/// network, it takes a link.
std::optional<std::vector<std::string>> names_between(const Station& caller, const Station& called);

}  // namespace cofferdam::engine
