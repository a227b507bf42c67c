#include "image/store/catalog.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <algorithm>
#include <cstdio>
#include <set>
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "storage/record.hpp"

namespace cofferdam::image {
namespace {

constexpr int store_version = 1;

Status move_into_store(const std::string& from, const std::string& to) {
  TRY(make_folders(parent_path(to)));
  if (exists(to) || std::rename(from.c_str(), to.c_str()) == 0) return {};
  return fail_errno("cannot make {}", printable(to));
}

Status sync_store(const std::string& folder) {
  if (syncfs(TRY(open_file(folder, O_RDONLY | O_DIRECTORY)).get()) != 0)
    return fail_errno("cannot sync {}", printable(folder));
  return {};
}

/// Returns the size of its archive.
Result<std::uint64_t> unpack_verified(Owner& owner, const Layer& layer, const std::string& blob,
                                      const std::string& folder) {
  const auto attempt = [&]() -> Result<std::uint64_t> {
    if (TRY(digest_of_file(blob)) != layer.digest) return bad_input("its content has another digest");
    const Unpacked unpacked = TRY(owner.unpack(blob, folder));
    if (unpacked.diff_id != layer.diff_id)
      return bad_input("its archive does not have the digest that the image states, {}", layer.diff_id);
    return unpacked.size;
  };
  Result<std::uint64_t> size = attempt();
  return size ? size : Failure(size.error().within("the layer " + layer.digest));
}

Result<std::string> digest_in(const Json& descriptor) {
  const std::string& digest = descriptor["digest"].text();
  if (!is_digest(digest))
    return bad_input("its manifest has the digest `{}`, which is no SHA-256", printable(digest, 100));
  return digest;
}

}  // namespace

Result<Image> describe_image(const std::string& manifest_text, const std::string& blobs) {
  const Json manifest = TRY(parse_json(manifest_text));
  if (manifest["schemaVersion"] != Json(2) || !manifest["config"].is_object())
    return bad_input(
        "its manifest is neither OCI's nor Docker's second; `skopeo copy --format oci` converts an older "
        "one");
  Image image{.id = TRY(digest_in(manifest["config"])),
              .manifest = "sha256:" + sha256_hex(manifest_text),
              .added = now()};
  const std::string config = TRY(read_file(join_path(blobs, digits_of(image.id)), max_image_document));
  if (sha256_hex(config) != digits_of(image.id))
    return bad_input("its config does not have the digest {}", image.id);
  image.config = TRY(parse_json(config, {.max_depth = 32}));
  if (const std::string& system = image.config["os"].text(); system != "linux" && !system.empty())
    return bad_input("it is for {}, not for Linux", printable(system, 40));

  const std::vector<Json>& listed = manifest["layers"].items();
  const std::vector<std::string> diff_ids = image.config["rootfs"]["diff_ids"].texts();
  if (listed.size() > max_image_layers) return bad_input("it has more than {} layers", max_image_layers);
  if (!image.config["rootfs"].is_object() || diff_ids.size() != listed.size() ||
      !std::ranges::all_of(diff_ids, is_digest))
    return bad_input("its config does not give a digest for each of its layers");
  for (std::size_t at = 0; at < listed.size(); ++at)
    image.layers.push_back({TRY(digest_in(listed[at])), diff_ids[at]});
  return image;
}

Result<std::string> digest_of_file(const std::string& path) {
  const Fd file = TRY(open_file(path, O_RDONLY));
  Sha256 digest;
  for (std::string bytes; !(bytes = TRY(read_some(file.get(), 1 << 18))).empty();) digest.update(bytes);
  return "sha256:" + to_hex(digest.finish());
}

std::string make_manifest(std::string_view config, const std::vector<Layer>& layers) {
  const auto descriptor = [](const char* type, const std::string& digest, std::uint64_t size) {
    return Json::object(
        {{"mediaType", fmt::format("application/vnd.docker.{}", type)}, {"size", size}, {"digest", digest}});
  };
  Json listed = Json::array();
  for (const Layer& layer : layers)
    listed.push(descriptor("image.rootfs.diff.tar.gzip", layer.digest, layer.size));
  return Json::object({{"schemaVersion", 2},
                       {"mediaType", "application/vnd.docker.distribution.manifest.v2+json"},
                       {"config",
                        descriptor("container.image.v1+json", "sha256:" + sha256_hex(config), config.size())},
                       {"layers", listed}})
      .dump();
}

Result<Catalog> Catalog::open(const std::string& state) {
  TRY(make_folders(state + "/images"));
  return Catalog(TRY(real_path(state + "/images")));
}

std::string Catalog::layer_folder(const Owner& owner, std::string_view diff_id) const {
  return path(fmt::format("layers/{}/{}", digits_of(diff_id), key_of(owner.ids())));
}

Result<Names> Catalog::names() const {
  return TRY(storage::read_stored<Names>(path("names.json"), store_version)).value_or(Names());
}

Status Catalog::write(const Names& names) const {
  return storage::write_record(path("names.json"), store_version, encode(names));
}

Result<Fd> Catalog::lock() const {
  return lock_file(path("lock"));
}

Result<std::vector<std::string>> Catalog::ids() const {
  std::vector<std::string> ids;
  if (!exists(path("records"))) return ids;
  for (const FolderEntry& entry : TRY(list_folder(path("records")))) {
    if (exists(folder_of(entry.name) + "/image.json")) ids.push_back("sha256:" + entry.name);
  }
  return ids;
}

Result<Image> Catalog::read(std::string_view id, const Names& names) const {
  std::optional<Image> image = TRY(storage::read_stored<Image>(folder_of(id) + "/image.json", store_version));
  if (!image) return Failure(Error{fmt::format("there is no image {}", id), Fault::bad_input, ENOENT});
  for (const auto& [name, named] : names.ids) {
    if (named == image->id) image->names.push_back(name);
  }
  return *std::move(image);
}

Result<Fd> Catalog::hold(std::string_view id) const {
  const std::string record = folder_of(id) + "/image.json";
  Result<Fd> file = open_file(record, O_RDONLY);
  if (file && flock(file->get(), LOCK_SH) == 0 && exists(record)) return file;
  return Failure(Error{fmt::format("the image {} has been deleted", id), Fault::bad_input, ENOENT});
}

Status Catalog::note_user(std::string_view id, const std::string& path) const {
  const std::string link = fmt::format("{}/users/{}", folder_of(id), sha256_hex(path).substr(0, 32));
  TRY(make_folders(parent_path(link)));
  if (symlink(path.c_str(), link.c_str()) != 0 && errno != EEXIST)
    return fail_errno("cannot make {}", printable(link));
  return {};
}

bool Catalog::is_in_use(std::string_view id) const {
  const std::string users = folder_of(id) + "/users";
  for (const FolderEntry& entry : list_folder(users).value_or(std::vector<FolderEntry>())) {
    if (read_file(join_path(users, entry.name)).value_or("").contains(id)) return true;
  }
  return !lock_file(folder_of(id) + "/image.json", LockWait::give_up);
}

Status Catalog::erase(std::string_view id) const {
  {
    const std::string record = folder_of(id) + "/image.json";
    const Result<Fd> unheld = lock_file(record, LockWait::give_up);
    if (!unheld)
      return Failure(Error{fmt::format("a run has just started on the image {}", id), Fault::refused, EBUSY});
    TRY(remove_tree(record));
  }
  TRY(remove_tree(folder_of(id)));
  std::set<std::string> needed;
  for (const std::string& other : TRY(ids())) {
    needed.insert(digits_of(other));
    for (const Layer& layer : TRY(read(other, {})).layers)
      needed.insert({digits_of(layer.digest), digits_of(layer.diff_id)});
  }
  // Moved away first, so that nobody finds half a layer.
  const Scratch bin = TRY(scratch());
  for (const char* area : {"blobs", "layers"}) {
    for (const FolderEntry& entry : list_folder(path(area)).value_or(std::vector<FolderEntry>())) {
      const std::string name = join_path(area, entry.name);
      if (!needed.contains(entry.name)) TRY(move_into_store(path(name), join_path(bin.path(), name)));
    }
  }
  return {};
}

Result<std::map<std::string, Layer>> Catalog::known_layers() const {
  std::map<std::string, Layer> known;
  for (const std::string& id : TRY(ids())) {
    for (const Layer& layer : read(id, {}).value_or(Image()).layers) known.emplace(layer.diff_id, layer);
  }
  return known;
}

Result<std::string> Catalog::admit(const std::string& manifest, const std::string& blobs) const {
  Image image = TRY(describe_image(manifest, blobs));
  const auto brought = [&](std::string_view digest) { return join_path(blobs, digits_of(digest)); };
  Owner owner;
  std::map<std::string, Layer> known = TRY(known_layers());
  std::vector<std::string> unpacked;
  for (Layer& layer : image.layers) {
    // An archive that the store has stands for this one, however it was compressed. The link keeps it from
    // going with another image meanwhile.
    const auto same = known.find(layer.diff_id);
    if (same != known.end()) {
      const std::string kept = brought(same->second.digest);
      if (exists(blob(same->second.digest))) TRY(remove_tree(kept));
      if (link(blob(same->second.digest).c_str(), kept.c_str()) == 0 ||
          std::ranges::count(unpacked, layer.diff_id) > 0) {
        layer = same->second;
        continue;
      }
    }
    layer.size = TRY(unpack_verified(owner, layer, brought(layer.digest), brought(layer.diff_id) + ".layer"));
    unpacked.push_back(layer.diff_id);
    known[layer.diff_id] = layer;
  }
  for (const Layer& layer : image.layers) image.size += layer.size;
  TRY(sync_store(blobs));

  const Fd turn = TRY(lock());
  if (exists(folder_of(image.id) + "/image.json")) return image.id;
  for (const std::string& diff_id : unpacked)
    TRY(move_into_store(brought(diff_id) + ".layer", layer_folder(owner, diff_id)));
  for (const Layer& layer : image.layers) TRY(move_into_store(brought(layer.digest), blob(layer.digest)));
  TRY(move_into_store(brought(image.id), blob(image.id)));
  TRY(make_folders(folder_of(image.id)));
  TRY(storage::write_record(folder_of(image.id) + "/image.json", store_version, encode(image)));
  return image.id;
}

Result<std::vector<std::string>> Catalog::layers(const Image& image, Owner& owner) const {
  std::vector<std::string> folders;
  for (const Layer& layer : image.layers) {
    const std::string folder = layer_folder(owner, layer.diff_id);
    // An overlay takes no folder twice, and the upper of the two shows all that both hold.
    std::erase(folders, folder);
    folders.push_back(folder);
    if (exists(folder)) continue;
    const Fd turn = TRY(lock_file(path("unpacking")));
    if (exists(folder)) continue;
    const Scratch work = TRY(scratch());
    TRY(unpack_verified(owner, layer, blob(layer.digest), work.path() + "/layer"));
    TRY(sync_store(work.path()));
    TRY(move_into_store(work.path() + "/layer", folder));
  }
  if (folders.empty()) TRY(make_open_folder(folders.emplace_back(path("empty"))));
  return folders;
}

Status Catalog::lay_out(const Image& image, std::string_view config, const std::string& folder) const {
  TRY(make_folders(folder));
  const auto bring = [&](const std::string& digest) -> Result<std::uint64_t> {
    const std::string to = join_path(folder, digits_of(digest));
    if (link(blob(digest).c_str(), to.c_str()) != 0 && errno != EEXIST)
      return fail_errno("the store lacks the blob {}", digest);
    return static_cast<std::uint64_t>(status_of(to).value().st_size);
  };
  std::vector<Layer> stored = image.layers;
  for (Layer& layer : stored) layer.size = TRY(bring(layer.digest));
  TRY(write_file(join_path(folder, sha256_hex(config)), config, 0600, Durability::cached));
  return write_file(folder + "/manifest.json", make_manifest(config, stored), 0600, Durability::cached);
}

}  // namespace cofferdam::image
