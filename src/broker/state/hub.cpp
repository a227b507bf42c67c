#include "broker/state/hub.hpp"

#include "base/text/text.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/secret.hpp"

namespace cofferdam::broker {

std::optional<std::string> Vault::revealing_form(std::string_view name) const {
  // A value that is longer than a label is sent in several, and a name goes on in lower case.
  const std::string joined = replace_all(name, ".", "");
  for (const std::string& form : {std::string(name), joined, lower(name), lower(joined)}) {
    if (watched->find(form)) return form;
  }
  return std::nullopt;
}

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
  journal.note(events::Taint{route.origin()});
  if (!std::exchange(tainted, true)) changed();
  return source->second = journal.commit(reader);
}

void Hub::note_refused(std::string_view protocol, const net::HostPort& to, std::string_view host,
                       std::string_view reason) {
  journal.note(events::Connection{.protocol = std::string(protocol),
                                  .address = to.host,
                                  .port = to.port,
                                  .host = std::string(host),
                                  .reason = std::string(reason)});
}

std::string Hub::check_name(std::string_view name) {
  const std::optional<std::string> form = vault.revealing_form(name);
  const auto match = form ? vault.watched->find(*form) : std::nullopt;
  const std::string shown = clip(lower(form ? vault.watched->redact(*form) : std::string(name)));
  if (match)
    journal.note(events::SecretSent{
        .secret = match->name, .fingerprint = match->fingerprint, .host = shown, .blocked = true});
  return shown;
}

}  // namespace cofferdam::broker
