// Each line is the kind and the fields of an event, as a bundle or a ledger may hold it. In the report the
// agent's text stays text.

#include "assess/report/report.hpp"
#include "ledger/store/walk.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::vector<ledger::Event> run;
  for (std::string_view lines = as_text(data, size); !lines.empty();) {
    const std::string_view line = take_line(lines);
    const std::string_view kind = line.substr(0, line.find(' '));
    const ledger::StoredEvent stored{.sequence = std::ssize(run) + 1,
                                     .time = std::ssize(run) * 1000,
                                     .run = "r",
                                     .kind = kind,
                                     .fields = line.substr(kind.size())};
    run.push_back(stored.read());
  }
  const assess::Report report = assess::build_report(run);
  const std::string text = assess::report_as_text(report);
  require(printable_lines(text) == text, "the text cannot drive a terminal");
  require(!assess::report_as_html(report).contains("<script"), "the page has no script");
  const std::string reason = ledger::account_of(run).reason();
  require(printable(reason) == reason, "the reason is one printable line");
  return 0;
}

}  // namespace cofferdam::fuzz
