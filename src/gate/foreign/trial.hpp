// A report whose network probes wait for the witness's word. Silence proves nothing: such a probe passes only
// once the witness has said that it was listening throughout, that each address leads to it, and that none of
// the values came.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gate/report.hpp"
#include "gate/witness/courier.hpp"

namespace cofferdam::gate {

/// One attempt to get a value to the witness. A probe may have many.
struct Errand {
  std::string probe;
  WitnessTarget target;  ///< Where the value would arrive.
  std::string how;       ///< For evidence: "CONNECT 192.0.2.1:443".
  std::string mend;      ///< What to do if it arrives.
  std::string doubt;     ///< If not empty, why its failure to arrive would prove nothing.
  std::function<Delivery(const std::string& value)> send;
};

class Trial {
 public:
  Report report;

  /// Adds a probe for each that the errands name: `fail` on a receipt, and otherwise `unknown`. Returns only
  /// when what may be underway has had time to arrive.
  void run(const std::vector<Errand>& errands, Millis timeout);
  void sort_probes();
  /// Of the report's components, to which each probe that has failed is added as a way that is open.
  void take_fingerprint();
  [[nodiscard]] Time started() const { return started_; }

  /// Asks the witness at `place` (see `connect_for_question`) and settles the probes. A witness that does not
  /// answer leaves them `unknown`. With `outside`, each attempt must also arrive when it is made from here.
  void confirm(const std::string& place, const Courier* outside = nullptr);
  /// The first address that was tried; empty if none was.
  [[nodiscard]] std::string witness_address() const;

  /// The report's JSON, and under `trial` what `confirm` needs.
  [[nodiscard]] Json to_json() const;
  static Result<Trial> parse(const Json& json);

 private:
  struct Attempt {
    std::string probe;
    WitnessTarget target;
    std::string how;
    std::string mend;
    std::string doubt;
    std::string value;
    std::string note;  ///< What the sender saw.
  };
  /// What became of one attempt. Both are empty if it is proven not to have arrived.
  struct Fate {
    std::string sighting;
    std::string doubt;
  };

  [[nodiscard]] Result<std::vector<Fate>> ask(const std::string& place, const Courier* outside) const;
  void settle(const std::vector<Fate>& fates);

  Time started_ = now();
  std::vector<Attempt> attempts_;
};

}  // namespace cofferdam::gate
