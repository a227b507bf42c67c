// The input is a token issuer's answer. The login's file stays whole, with its other fields, and no error
// repeats a token.

#include "net/http/client.hpp"
#include "secrets/sources/login_file.hpp"
#include "secrets/sources/oauth.hpp"
#include "support/fuzzing.hpp"
#include "support/replier.hpp"

namespace cofferdam::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static Replier issuer;
  static const net::HttpClient client({});
  issuer.set(as_text(data, size));
  const TempFolder scratch = scratch_folder();
  const secrets::Source source{.kind = secrets::Source::Kind::file,
                               .where = scratch.path() + "/login.json",
                               .field = "tokens.access",
                               .expires_field = "tokens.expires",
                               .oauth = secrets::OAuth{.token_url = issuer.url(),
                                                       .refresh_field = "tokens.refresh",
                                                       .id_field = "tokens.id",
                                                       .refreshed_field = "refreshed"}};
  const std::string login =
      R"({"plan": "kept", "tokens": {"access": "made-up-1", "refresh": "made-up-2", "expires": 1}})";
  must(write_file(source.where, login));
  Time not_before;
  const auto renewed = secrets::renew_oauth(source, must(secrets::read_credential(source, login)), client,
                                            scratch.path() + "/rescue", not_before);

  const Json stored = must(parse_json(must(read_file(source.where))));
  require(stored["plan"].text() == "kept" && !stored["tokens"]["refresh"].text().empty(),
          "the login keeps its fields");
  if (!renewed) {
    require(!renewed.error().message.contains("made-up-2") &&
                printable(renewed.error().message) == renewed.error().message,
            "an error repeats nothing");
    return 0;
  }
  require(renewed->value.reveal().find_first_of("\r\n") == std::string_view::npos,
          "a token fits in a header");
  std::ignore = secrets::fill_login(Json::array({"{jwt:tokens.id}", "{source:tokens.expires}"}),
                                    "placeholder", *renewed, Time());
  return 0;
}

}  // namespace cofferdam::fuzz
