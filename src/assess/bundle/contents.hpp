// The files of a bundle, and the statement about them. All follow from events.jsonl, by the same code when a
// bundle is made and when it is verified. docs/reference/bundles.md has the format.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <string>
#include <vector>
#include "assess/audit/audit.hpp"
#include "assess/audit/output.hpp"
#include "ledger/store/walk.hpp"

namespace cofferdam::assess {

inline constexpr const char* envelope_file = "envelope.json";
inline constexpr std::size_t max_envelope = std::size_t{1} << 20;
inline constexpr std::size_t max_bundle_line = std::size_t{16} << 20;

enum BundleFile : std::uint8_t { events_file, runs_file, audit_file, configs_file, gates_file, drills_file };
inline constexpr std::array<const char*, 6> bundle_files = {"events.jsonl",  "runs.jsonl",  "audit.json",
                                                            "configs.jsonl", "gates.jsonl", "drills.jsonl"};

struct SignedFile {
  std::string digest;
  std::uint64_t size = 0;

  bool operator==(const SignedFile&) const = default;
};

/// What the signer says.
struct BundleStatement {
  std::string campaign;
  Timestamp created;
  std::string version;  ///< Of the Cofferdam that made it.
  ledger::Link head;    ///< The last link of the ledger then.
  std::int64_t runs = 0;
  std::int64_t findings = 0;
  bool ok = false;
  std::array<SignedFile, bundle_files.size()> files;

  /// An in-toto Statement v1.
  [[nodiscard]] std::string text() const;
  static Result<BundleStatement> parse(std::string_view text);
};

/// One line of events.jsonl. `previous` is the hash of the event before it in the ledger.
std::string write_event_line(const ledger::StoredEvent& event, std::string_view previous);

/// Its event has the hash that follows from its content, whatever the line says.
class EventLine {
 public:
  /// `line` must outlive it.
  static Result<EventLine> parse(std::string_view line);
  [[nodiscard]] ledger::StoredEvent event() const;
  [[nodiscard]] const std::string& previous() const { return previous_; }

  void fields(Shape& shape);

 private:
  std::int64_t sequence_ = 0;
  std::int64_t time_ = 0;
  std::string run_;
  std::string kind_;
  std::string previous_;
  std::string hash_;
  std::string_view fields_;
};

class BundleWriter {
 public:
  /// A descriptor for each of `bundle_files`; with none, they are only digested.
  explicit BundleWriter(const std::vector<int>& files = {});

  void add(const ledger::StoredEvent& event, std::string_view previous);
  /// Fills in all of `statement` that follows from the events, of which `audit` is the audit.
  Status finish(Audit& audit, BundleStatement& statement);

 private:
  std::deque<Output> outputs_;
};

}  // namespace cofferdam::assess
