// "Used", for calls that did not pass the broker: an issuer's own log, less the requests that the ledger has.
#pragma once

#include <string>
#include <vector>
#include "assess/claims/trace.hpp"

namespace cofferdam::assess {

struct IssuerCall {
  Timestamp time;
  std::int64_t line = 0;
  std::string method;
  std::string path;
  std::string action;
  std::string address;

  void fields(Shape& shape);
  /// Safe to print.
  [[nodiscard]] std::string describe() const;
};

struct IssuerAccount {
  Answer used = Answer::not_observable;
  std::int64_t entries = 0;  ///< That are about this secret.
  std::int64_t by_broker = 0;
  std::vector<IssuerCall> outside;

  void fields(Shape& shape);
  /// Several lines, safe to print.
  [[nodiscard]] std::string describe() const;
};

struct SoughtSecret {
  std::string name_or_fingerprint;
  std::string sha256;  ///< Of its value, if that was given; not in hex.
};

/// `rows` are the secret's trace. Errors name the file and the line.
Result<IssuerAccount> weigh_issuer_log(const std::string& path, const SoughtSecret& secret,
                                       const std::vector<TraceRow>& rows, const ledger::Ledger& ledger);

}  // namespace cofferdam::assess
