#include "image/store/store.hpp"

#include <unistd.h>
#include <algorithm>
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "image/store/catalog.hpp"
#include "image/store/tool.hpp"

namespace cofferdam::image {
namespace {

constexpr std::size_t shortest_id = 12;

Failure no_such_image(std::string_view reference) {
  return Failure(Error{
      fmt::format("there is no image `{}`; `cofferdam image list` shows yours", printable(reference, 200)),
      Fault::bad_input, ENOENT});
}

/// A name wins over the start of an id.
Result<std::string> id_of(const Catalog& catalog, const Names& names, std::string_view reference) {
  if (!is_digest(reference) && !names_a_path(reference)) {
    if (const auto named = names.ids.find(TRY(full_name(reference))); named != names.ids.end())
      return named->second;
  }
  const std::string start =
      "sha256:" + std::string(reference.starts_with("sha256:") ? digits_of(reference) : reference);
  std::vector<std::string> ids =
      digits_of(start).size() < shortest_id ? std::vector<std::string>() : TRY(catalog.ids());
  std::erase_if(ids, [&](const std::string& id) { return !id.starts_with(start); });
  if (ids.size() > 1)
    return bad_input("`{}` is the start of several images' ids; give more of it", reference);
  if (ids.empty()) return no_such_image(reference);
  return ids.front();
}

std::string path_in(std::string_view reference) {
  return std::string(split(reference, ':').at(1));
}

/// Changes whenever what the path holds does, since a layout's index names all else by digest.
Result<std::string> stamp_of(std::string_view reference) {
  const std::string path = path_in(reference);
  struct stat status{};
  if (stat((reference.starts_with("oci:") ? path + "/index.json" : path).c_str(), &status) != 0)
    return bad_input("{}", fail_errno("there is no image at {}", printable(path)).error().message);
  if (!S_ISREG(status.st_mode))
    return bad_input("{} is no archive; a folder is named with `oci:`", printable(path));
  return fmt::format("{} {} {} {}.{}", status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

bool is_on_loopback(std::string_view registry) {
  if (registry.starts_with("[::1]")) return true;
  const std::string_view host = registry.substr(0, registry.find(':'));
  return host == "localhost" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == host.npos);
}

/// Returns the id.
Result<std::string> fetch(const Environment& host, const Catalog& catalog, const std::string& source,
                          const PullOptions& options) {
  const Scratch scratch = TRY(catalog.scratch());
  const std::string layout = scratch.path() + "/layout";
  const std::string blobs = layout + "/blobs/sha256";
  TRY(make_folders(blobs));
  // skopeo fetches no blob that it finds here.
  for (const FolderEntry& entry : list_folder(catalog.path("blobs")).value_or(std::vector<FolderEntry>())) {
    [[maybe_unused]] const int linked =
        link(catalog.blob(entry.name).c_str(), join_path(blobs, entry.name).c_str());
  }
  // Converting an image would change its id, and lose its health check.
  std::vector<std::string> words = {"copy", "--preserve-digests", "--remove-signatures"};
  if (!names_a_path(source)) {
    const std::string registry = source.substr(0, source.find('/'));
    if (is_on_loopback(registry)) words.emplace_back("--src-tls-verify=false");
    if (!options.login.empty()) {
      const Json login = Json::object(
          {{"auths", Json::object({{registry, Json::object({{"auth", to_base64(options.login)}})}})}});
      TRY(write_file(scratch.path() + "/login.json", login.dump(), 0600, Durability::cached));
      words.insert(words.end(), {"--src-authfile", scratch.path() + "/login.json"});
    }
  }
  words.insert(words.end(), {names_a_path(source) ? source : "docker://" + source, "oci:" + layout});
  TRY(run_skopeo(host, scratch.path(), std::move(words), options.progress));

  const Json index = TRY(parse_json(TRY(read_file(layout + "/index.json", max_image_document))));
  const std::vector<Json>& manifests = index["manifests"].items();
  if (manifests.size() != 1 || !is_digest(manifests[0]["digest"].text()))
    return fail("skopeo wrote no manifest");
  return catalog.admit(
      TRY(read_file(join_path(blobs, digits_of(manifests[0]["digest"].text())), max_image_document)), blobs);
}

}  // namespace

Result<Image> Store::find(std::string_view reference) const {
  const Catalog catalog = TRY(Catalog::open(host_.state));
  const Names names = TRY(catalog.names());
  return catalog.read(TRY(id_of(catalog, names, reference)), names);
}

Result<std::vector<Image>> Store::list() const {
  const Catalog catalog = TRY(Catalog::open(host_.state));
  const Names names = TRY(catalog.names());
  std::vector<Image> images;
  for (const std::string& id : TRY(catalog.ids())) {
    Result<Image> image = catalog.read(id, names);
    if (image || image.error().code != ENOENT) images.push_back(TRY(std::move(image)));
  }
  std::ranges::stable_sort(images, std::greater(), &Image::added);
  return images;
}

Result<Image> Store::pull(std::string_view reference, const PullOptions& options) const {
  const Catalog catalog = TRY(Catalog::open(host_.state));
  const bool is_path = names_a_path(reference);
  const std::string source =
      TRY(is_path ? settle_reference(reference, host_, host_.directory) : full_name(reference));
  const std::string stamp = is_path ? TRY(stamp_of(source)) : "";
  const Result<std::string> id = fetch(host_, catalog, source, options);
  if (!id)
    return Failure(
        Error{id.error().message, id.error().fault}.within("cannot pull " + printable(reference, 200)));

  const Fd turn = TRY(catalog.lock());
  Names names = TRY(catalog.names());
  if (is_path) {
    names.sources[source] = {stamp, *id};
  } else {
    names.ids[source] = *id;
  }
  Image image = TRY(catalog.read(*id, names));
  TRY(catalog.write(names));
  return image;
}

Result<Image> Store::obtain(std::string_view reference, const PullOptions& options) const {
  const Catalog catalog = TRY(Catalog::open(host_.state));
  const std::string source = TRY(settle_reference(reference, host_, host_.directory));
  const auto stored = [&]() -> Result<Image> {
    if (!names_a_path(source)) return find(source);
    const Names names = TRY(catalog.names());
    const auto known = names.sources.find(source);
    if (known == names.sources.end() || known->second.stamp != TRY(stamp_of(source)))
      return no_such_image(source);
    return catalog.read(known->second.id, names);
  };
  const auto is_settled = [&](const Result<Image>& image) {
    return image || image.error().code != ENOENT || is_digest(source);
  };
  if (Result<Image> image = stored(); is_settled(image)) return image;
  // Of many jobs that want the same image, one pulls it. A few locks serve all references.
  TRY(make_folders(catalog.path("pulling")));
  const Fd turn = TRY(lock_file(catalog.path("pulling/" + sha256_hex(source).substr(0, 2))));
  if (Result<Image> image = stored(); is_settled(image)) return image;
  return pull(source, options);
}

Result<std::vector<Image>> Store::load(const std::string& archive, const Progress& progress) const {
  const Catalog catalog = TRY(Catalog::open(host_.state));
  const Scratch scratch = TRY(catalog.scratch());
  const std::string file = TRY(settle_reference("docker-archive:" + archive, host_, host_.directory));
  TRY(stamp_of(file));
  std::string listing;
  const Status listed = run_skopeo(host_, scratch.path(), {"list-tags", file}, [&](std::string_view lines) {
    listing += lines;
    return listing.size() > max_image_document ? bad_input("it names too many images") : Status();
  });
  std::vector<std::pair<std::string, std::string>> found;  // Each id, and its name if it has one.
  if (listed) {
    // An image with no name is listed as "@N".
    for (const std::string& name : TRY(parse_json(listing))["Tags"].texts())
      found.emplace_back(TRY(fetch(host_, catalog, file + ":" + name, {progress})),
                         name.starts_with('@') ? "" : name);
  } else {
    const Result<std::string> id = fetch(host_, catalog, "oci-archive:" + path_in(file), {progress});
    if (!id)
      return Failure(id.error().fault == Fault::bad_input && id.error().message.contains("index.json")
                         ? listed.error()
                         : id.error());
    found.emplace_back(*id, "");
  }
  for (const auto& [id, name] : found) {
    if (!name.empty()) TRY(tag(id, name));
  }
  std::vector<Image> images;
  for (const auto& [id, name] : found) {
    if (std::ranges::count(images, id, &Image::id) == 0) images.push_back(TRY(find(id)));
  }
  return images;
}

Status Store::save(std::string_view reference, const std::string& archive) const {
  const Catalog catalog = TRY(Catalog::open(host_.state));
  const Image image = TRY(find(reference));
  const std::string file = TRY(settle_reference("docker-archive:" + archive, host_, host_.directory));
  if (exists(path_in(file)))
    return bad_input("{} exists already; remove it or name another file", printable(archive));
  const Scratch scratch = TRY(catalog.scratch());
  TRY(catalog.lay_out(image, TRY(read_file(catalog.blob(image.id))), scratch.path() + "/image"));
  const std::string name = full_name(reference).value_or("");
  const bool is_tag = std::ranges::count(image.names, name) > 0 && !name.contains('@');
  Status saved =
      run_skopeo(host_, scratch.path(),
                 {"copy", "dir:" + scratch.path() + "/image", is_tag ? file + ":" + name : file}, {});
  if (!saved) (void)remove_tree(path_in(file));
  return saved;
}

Result<Image> Store::tag(std::string_view reference, std::string_view name) const {
  const std::string full = TRY(full_name(name));
  if (full.contains('@'))
    return bad_input("`{}` holds a digest, which only a registry can give", printable(name, 200));
  const Catalog catalog = TRY(Catalog::open(host_.state));
  const Fd turn = TRY(catalog.lock());
  Names names = TRY(catalog.names());
  const std::string id = TRY(id_of(catalog, names, reference));
  names.ids[full] = id;
  TRY(catalog.write(names));
  return catalog.read(id, names);
}

Result<Store::Removed> Store::remove(std::string_view reference, bool force) const {
  const Catalog catalog = TRY(Catalog::open(host_.state));
  const Fd turn = TRY(catalog.lock());
  Names names = TRY(catalog.names());
  const auto source = names.sources.find(settle_reference(reference, host_, host_.directory).value_or(""));
  const std::string id =
      source != names.sources.end() ? source->second.id : TRY(id_of(catalog, names, reference));
  Removed removed;
  for (const auto& [name, named] : names.ids) {
    if (named == id) removed.names.push_back(name);
  }
  const std::string name = full_name(reference).value_or("");
  if (removed.names.size() > 1 && std::ranges::count(removed.names, name) > 0) {
    removed.names = {name};
  } else if (!catalog.is_in_use(id)) {
    removed.id = id;
    std::erase_if(names.sources, [&](const auto& entry) { return entry.second.id == id; });
  } else if (!force) {
    return Failure(Error{
        fmt::format("the image `{}` is in use by a run or a named sandbox; `cofferdam snapshot forget NAME` "
                    "removes such a sandbox",
                    printable(reference, 200)),
        Fault::refused, EBUSY});
  }
  for (const std::string& gone : removed.names) names.ids.erase(gone);
  TRY(catalog.write(names));
  if (!removed.id.empty()) TRY(catalog.erase(id));
  return removed;
}

}  // namespace cofferdam::image
