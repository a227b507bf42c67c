#include "broker/hub.hpp"

#include "base/text.hpp"

namespace cofferdam::broker {

void Hub::changed() {
  ++generation;
  loop.wake_all();
}

RouteUsage* Hub::usage_of(const policy::Route& route) {
  return stage == Stage::live ? &usage.of(route) : nullptr;
}

Journal::Ticket Hub::read_from(const policy::Route& route, Task& reader) {
  if (route.trusted || stage != Stage::live) return 0;
  const auto [source, is_new] = taint_sources.try_emplace(route.host);
  if (!is_new) return journal.is_written(source->second) ? 0 : journal.commit(reader);
  journal.note("taint", Json::object({{"source", route.origin()}}));
  if (!std::exchange(tainted, true)) changed();
  return source->second = journal.commit(reader);
}

void Hub::note_refused(std::string_view protocol, const HostPort& to, std::string_view host,
                       std::string_view reason) {
  Json fields = Json::object({{"protocol", protocol}, {"address", to.host}, {"port", to.port}});
  if (!host.empty()) fields.set("host", host);
  journal.note("connection", std::move(fields.set("decision", "deny").set("reason", reason)));
}

std::string Hub::check_name(std::string_view name) {
  // A value that is longer than a label is sent in several.
  const std::string joined = replace_all(name, ".", "");
  const auto whole = vault.watched->find(name);
  const auto match = whole ? whole : vault.watched->find(joined);
  const std::string shown =
      clip(lower(!match ? std::string(name) : vault.watched->redact(whole ? name : joined)));
  if (match) {
    journal.note("secret.sent", Json::object({{"secret", match->name},
                                              {"fingerprint", match->fingerprint},
                                              {"host", shown},
                                              {"blocked", true},
                                              {"approved", false}}));
  }
  return shown;
}

}  // namespace cofferdam::broker
