#include "broker/process/rehearsal.hpp"

#include "broker/inside/clients.hpp"

namespace cofferdam::broker {

Rehearsal::Rehearsal(const Hub& real)
    : real_(real),
      journal_(
          real.loop.spawn<Journal>(real.loop, [this](const protocol::Batch&) { journal_->acknowledge(); })),
      hub_{.loop = real.loop,
           .journal = *journal_,
           .upstreams = real.upstreams,
           .tls = real.tls,
           .table = real.table,
           .stage = Stage::rehearsal} {}

Status Rehearsal::set_routes(std::vector<policy::Route> routes) {
  hub_.table = std::make_shared<policy::RouteTable>(TRY(policy::RouteTable::make(std::move(routes))));
  hub_.vault.credentials.clear();
  for (const auto& [name, value] : real_.vault.credentials)
    hub_.vault.credentials.emplace(name, value.clone());
  hub_.sunk = 0;
  return {};
}

void Rehearsal::serve(Fd socket, const Listener& listener) {
  greet_client(hub_, std::move(socket), listener);
}

}  // namespace cofferdam::broker
