// Each line is a request to an engine with one image: METHOD TARGET [BODY]. Each is answered, none with a
// fault of the engine's own, and the next engine has all that this one had.

#include <sys/socket.h>

#include <algorithm>

#include "base/text/path.hpp"
#include "engine/api/router.hpp"
#include "engine/objects/inventory.hpp"
#include "image/store/catalog.hpp"
#include "net/unix_sockets.hpp"
#include "storage/record.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {
namespace {

engine::Setting setting_with_image(const std::string& home) {
  const Environment host{.home = home, .directory = home, .state = home + "/state"};
  const image::Catalog catalog = must(image::Catalog::open(host.state));
  const image::Image image{
      .id = "sha256:" + std::string(64, 'a'),
      .config = must(parse_json(R"({"config": {"Cmd": ["sh"], "Env": ["A=1"]}, "history": [{}]})"))};
  must(make_folders(catalog.folder_of(image.id)));
  must(storage::write_record(catalog.folder_of(image.id) + "/image.json", 1, encode(image)));
  must(catalog.write({.ids = {{must(image::full_name("app")), image.id}}}));
  return {host, must(config::read_config(Json::object(), home, host))};
}

/// These would start a sandbox or a tool, or change the store that all inputs share.
bool leaves_the_engine(std::string_view method, std::string_view target) {
  const auto names = [&](std::string_view part) { return target.contains(part); };
  return std::ranges::any_of(split("start /archive /get /build /commit", ' '), names) ||
         (method != "GET" && names("/images"));
}

void ask_engine(const std::string& socket, std::string_view line) {
  const std::vector<std::string_view> words = split(line, ' ');
  if (words.size() < 2 || leaves_the_engine(words[0], words[1]) || line.contains('\r')) return;
  const std::string_view body = line.substr(words[0].size() + words[1].size() + 1);
  const Fd connection = must(net::connect_at(socket));
  std::ignore = write_all(connection.get(),
                          fmt::format("{} {} HTTP/1.1\r\nHost: docker\r\nContent-Length: {}\r\n\r\n{}",
                                      words[0], words[1], body.size(), body));
  // This ends every wait but that of a client which is attached.
  shutdown(connection.get(), SHUT_WR);
  const std::string reply = (words[1].contains("/attach") ? read_some(connection.get())
                                                          : read_all(connection.get(), std::size_t{1} << 24))
                                .value_or("HTTP/1.1 400");
  require(reply.starts_with("HTTP/1.1 ") && !reply.starts_with("HTTP/1.1 500"), reply);
}

std::set<std::string> all_objects(const engine::Inventory& inventory) {
  std::set<std::string> all;
  for (const auto& container : inventory.containers()) {
    const engine::Particulars now = container->particulars();
    all.insert(now.name + encode(now.recipe).dump());
    for (const engine::Mount& mount : now.recipe.mounts)
      require(mount.type != engine::MountType::bind || is_within(mount.source, inventory.setting.host.home),
              "no folder is bound that the config does not offer");
  }
  for (const engine::Network& network : inventory.networks.list()) all.insert(encode(network).dump());
  for (const engine::Volume& volume : inventory.volumes.list()) all.insert(encode(volume).dump());
  return all;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const TempFolder home = scratch_folder();
  static const engine::Setting usual = setting_with_image(home.path());
  const TempFolder scratch = scratch_folder();
  engine::Setting setting = usual;
  setting.folder = scratch.path();
  const std::string socket = scratch.path() + "/docker.sock";

  std::set<std::string> before;
  {
    const auto inventory = must(engine::Inventory::open(setting));
    const net::HttpServer server = must(engine::serve_api(*inventory, must(net::listen_at(socket))));
    std::string_view lines = as_text(data, size);
    for (int count = 0; count < 16 && !lines.empty(); ++count) ask_engine(socket, take_line(lines));
    before = all_objects(*inventory);
  }
  require(all_objects(*must(engine::Inventory::open(setting))) == before, "a restart loses nothing");
  return 0;
}

}  // namespace cofferdam::fuzz
