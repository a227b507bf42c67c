// The name that is read from a ClientHello lies within it.
#include <cstdlib>

#include "broker/inside/clients.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view hello(reinterpret_cast<const char*>(data), size);
  if (!hello.contains(cofferdam::broker::peek_server_name(hello).value_or(""))) std::abort();
  return 0;
}
