#include "support/testing.hpp"

#include "base/text/path.hpp"

namespace cofferdam {

Json json(std::string_view text) {
  return must(parse_json(text));
}

testing::AssertionResult contains(std::string_view text, std::string_view part) {
  return testing::AssertionResult(text.contains(part))
         << "looked for \"" << part << "\" in \"" << text << '"';
}

void PrintTo(const Json& value, std::ostream* out) {
  *out << value.dump();
}

Scratch::Scratch() : root(must(TempFolder::make())) {
  host.home = root.path() + "/home";
  host.directory = root.path() + "/project";
  host.state = root.path() + "/state/cofferdam";
  host.variables = {{"HOME", host.home}, {"PATH", "/usr/bin:/bin"}};
  must(make_folders(host.home));
  must(make_folders(host.directory));
}

std::string Scratch::path(std::string_view name) const {
  return join_path(host.directory, name);
}

std::string Scratch::write(std::string_view name, std::string_view content, mode_t mode) const {
  must(make_folders(parent_path(path(name)), 0755));
  must(write_file(path(name), content, mode, Durability::cached));
  return path(name);
}

}  // namespace cofferdam
