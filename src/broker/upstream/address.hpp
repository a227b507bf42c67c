// Which addresses an upstream may have. Pure.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cofferdam::broker {

enum class AddressClass : std::uint8_t { global, private_network, loopback, link_local, metadata, reserved };
std::string_view name_of(AddressClass kind);

/// Knows every spelling that a resolver takes ("127.1", "2130706433"), and looks through the IPv6 forms that
/// carry an IPv4 address: mapped, compatible, NAT64 and 6to4. Nothing if the text is no address.
std::optional<AddressClass> classify_address(const std::string& text);

/// Whether a canonical name is that of a cloud's metadata service.
bool is_metadata_name(std::string_view name);
/// That, or one that means something only on the machine or the link where it is looked up.
bool is_local_name(std::string_view name);

}  // namespace cofferdam::broker
