// The bodies and filters of Docker's requests. The member `config` is taken for that of the image.

#include "base/text/path.hpp"
#include "engine/terms/filters.hpp"
#include "engine/terms/requests.hpp"
#include "net/sockets.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text = as_text(data, size);
  if (const auto filters = engine::Filters::parse(text, {"name", "until"}))
    std::ignore = std::tuple(filters->finds("name", "app"), filters->is_old_enough(Time()),
                             filters->passes_labels({{"a", "b"}}));
  const Json body = parse_json(text).value_or(Json());
  std::ignore = engine::read_exec_request(body);
  engine::Reading for_network;
  std::ignore = engine::read_network_request(body, for_network);
  engine::Reading for_volume;
  std::ignore = engine::read_volume_request(body, for_volume);

  const auto recipe = engine::read_container_request(body, body["config"], {.drop_fields = {"config"}});
  if (!recipe) return 0;
  must(decode<engine::Recipe>(must(parse_json(encode(*recipe).dump(), {.max_depth = 128}))));
  for (const engine::Mount& mount : recipe->mounts) {
    require(mount.target.starts_with('/') && mount.target != "/" &&
                mount.target == normalise_path(mount.target) && !mount.target.contains('\0'),
            "a mount is at a plain path beneath the root");
    require(!mount.source.contains('\0'), "a source is what the kernel will take it for");
  }
  for (const engine::PortBinding& port : recipe->ports)
    require(net::is_loopback_host(port.address), "ports stay on loopback");
  return 0;
}

}  // namespace cofferdam::fuzz
