#include <regex>

#include "base/text/text.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/catalog.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/secret.hpp"
#include "support/testing.hpp"

namespace cofferdam::events {
namespace {

constexpr const char* reference_page = "docs/reference/events.md";

/// The page from its first family on.
std::string reference_tables() {
  std::string text;
  std::string_view family;
  for (const Declaration& declared : declarations()) {
    if (std::exchange(family, declared.family) != declared.family) text += fmt::format("\n## {}\n", family);
    text += fmt::format("\n### `{}`\n\n{}\n", declared.kind, declared.meaning);
    const std::vector<FieldInfo> fields = declared.describe();
    if (!fields.empty()) text += "\n| Field | Type | Meaning |\n|---|---|---|\n";
    for (const FieldInfo& field : fields) {
      text += fmt::format("| `{}`{} | {} | {} |\n", field.key, field.required ? "" : " ?", field.type,
                          field.meaning);
    }
  }
  return text;
}

TEST(Events, TheReferencePageSaysWhatTheTypesSay) {
  const std::string page = must(read_file(reference_page));
  const std::string wanted = page.substr(0, page.find("\n## ")) + reference_tables();
  if (page == wanted) return;
  const std::string draft = std::string(reference_page) + ".new";
  must(write_file(draft, wanted, 0644));
  FAIL() << "the types have changed: run `mv " << draft << " " << reference_page << "`";
}

TEST(Events, EveryDeclaredKindIsInTheCatalogOnce) {
  const std::regex declaration(R"re(string_view kind = "(.*)";)re");
  std::multiset<std::string> declared;
  for (const FolderEntry& file : must(list_folder("src/ledger/events"))) {
    const std::string source = must(read_file("src/ledger/events/" + file.name));
    for (std::sregex_iterator found(source.begin(), source.end(), declaration), end; found != end; ++found)
      declared.insert((*found)[1]);
  }
  std::set<std::string> listed;
  for (const Declaration& one : declarations()) listed.emplace(one.kind);
  EXPECT_EQ(declared, std::multiset<std::string>(listed.begin(), listed.end()));
}

TEST(Events, AreWrittenWithTheirStoredKeysAndReadBack) {
  const Request request{.method = "GET", .scheme = "https", .host = "a.test", .port = 443, .path = "/"};
  const Entry entry = request;
  EXPECT_EQ(entry.fields().dump(),
            R"({"method":"GET","scheme":"https","host":"a.test","port":443,"path":"/","decision":"deny"})");
  EXPECT_EQ(Entry::read("request", entry.fields()).as<Request>().value().host, "a.test");
  EXPECT_FALSE(entry.as<Response>());
  EXPECT_FALSE(Entry(Response{request}).decision());
}

TEST(Events, AMalformedOneIsNamedAndNotRead) {
  for (const auto& [fields, fault] : std::map<std::string, std::string>{
           {R"({"secret": "a", "host": "h"})", "`by` is missing"},
           {R"({"secret": "a", "host": "h", "by": "nobody"})", "is not one of"},
           {R"({"secret": 1, "host": "h", "by": "broker"})", "`secret`"},
           {R"({"secret": "a", "host": "h", "by": "broker", "count": -1})", "`count`"},
           {R"({"folded": true, "blocked": "yes"})", "`blocked`"},
           {"[]", "an object"}}) {
    const Entry entry = Entry::read("secret.used", json(fields));
    EXPECT_TRUE(contains(entry.fault(), fault)) << fields << ": " << entry.fault();
    EXPECT_FALSE(entry.as<SecretUsed>());
  }
}

TEST(Events, ALaterReleaseMayAddKindsAndKeys) {
  EXPECT_EQ(Entry::read("weather", json(R"({"sky": 1})")).fault(), "");
  EXPECT_EQ(Entry::read("taint", json(R"({"source": "a", "more": 1})")).as<Taint>().value().source, "a");
}

TEST(Events, ASecretThatIsOneOfOurWordsDamagesNoEvent) {
  Entry entry = SecretUsed{.secret = "key", .by = User::broker, .host = "broker.secret.test"};
  entry.redact(
      [](std::string_view text) { return replace_all(replace_all(text, "broker", "*"), "secret", "*"); });
  EXPECT_EQ(entry.fields().dump(), R"({"secret":"key","by":"broker","host":"*.*.test"})");
}

}  // namespace
}  // namespace cofferdam::events
