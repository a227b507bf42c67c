// The first packet of a connection to a peer, and the broker's two answers to it.

#include "broker/inside/syn.hpp"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using cofferdam::broker::Syn;
  const auto syn = Syn::read({reinterpret_cast<const char*>(data), size});
  if (!syn) return 0;
  const auto again = Syn::read(syn->repeated());
  if (!again || again->client() != syn->client() || again->address() != syn->address() ||
      again->port() != syn->port())
    std::abort();
  if (Syn::read(syn->refusal())) std::abort();
  return 0;
}
