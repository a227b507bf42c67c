#include "workspace/git/signable.hpp"

#include <algorithm>
#include "base/text/text.hpp"

namespace cofferdam::workspace {
namespace {

constexpr std::size_t max_signable_parents = 64;
constexpr std::size_t max_signable_text = 200;

class SignableReader {
 public:
  explicit SignableReader(std::string_view text) : rest_(text) {}

  Result<Signable> read() {
    if (rest_.size() > max_signable) return refuse("it is larger than {}", format_size(max_signable));
    if (rest_.contains('\0')) return not_an_object();
    Signable found{.is_tag = at("object")};
    found.object = TRY(object_id(found.is_tag ? "object" : "tree"));
    TRY(found.is_tag ? read_tag(found) : read_commit(found));
    if (!rest_.starts_with('\n')) return not_an_object();
    if (!found.is_tag) found.subject = printable(rest_.substr(1, rest_.find('\n', 1) - 1), max_signable_text);
    return found;
  }

 private:
  static Failure not_an_object() { return refuse("it is not a commit or a tag as git writes them"); }
  [[nodiscard]] bool at(std::string_view name) const { return rest_.starts_with(std::string(name) + ' '); }

  Result<std::string_view> header(std::string_view name) {
    const std::size_t end = rest_.find('\n');
    if (!at(name) || end == std::string_view::npos) return not_an_object();
    const std::string_view value = rest_.substr(name.size() + 1, end - name.size() - 1);
    rest_.remove_prefix(end + 1);
    return value;
  }

  Result<std::string> object_id(std::string_view name) {
    const std::string_view id = TRY(header(name));
    if ((id.size() != 40 && id.size() != 64) ||
        id.find_first_not_of("0123456789abcdef") != std::string_view::npos)
      return not_an_object();
    return std::string(id);
  }

  /// From "NAME <ADDRESS> SECONDS ZONE".
  Result<std::string> person(std::string_view name) {
    const std::string_view line = TRY(header(name));
    const std::size_t end = line.find("> ");
    if (end == std::string_view::npos || line.find('<') > end) return not_an_object();
    const auto moment = split(line.substr(end + 2), ' ');
    if (moment.size() != 2 || !parse_int(moment[0]) || moment[1].size() != 5) return not_an_object();
    return printable(line.substr(0, end + 1), max_signable_text);
  }

  Status read_commit(Signable& found) {
    while (at("parent")) {
      if (found.parents.size() == max_signable_parents)
        return refuse("it has more than {} parents", max_signable_parents);
      found.parents.push_back(TRY(object_id("parent")));
    }
    TRY(person("author"));
    found.person = TRY(person("committer"));
    if (at("encoding")) TRY(header("encoding"));
    while (at("mergetag")) {
      TRY(header("mergetag"));
      while (at("")) TRY(header(""));
    }
    return {};
  }

  Status read_tag(Signable& found) {
    TRY(header("type"));
    found.subject = printable(TRY(header("tag")), max_signable_text);
    found.person = TRY(person("tagger"));
    return {};
  }

  std::string_view rest_;
};

}  // namespace

Result<Signable> read_signable(std::string_view text) {
  return SignableReader(text).read();
}

}  // namespace cofferdam::workspace
