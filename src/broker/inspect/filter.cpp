#include "broker/inspect/filter.hpp"

namespace cofferdam::broker {
namespace {

/// `result` often is `data` itself, which then needs no copy.
void replace_with_view(std::string& data, std::string_view result) {
  if (result.data() == data.data()) {
    data.resize(result.size());
  } else {
    data = std::string(result);
  }
}

class LeakFilter final : public Filter {
 public:
  LeakFilter(const Vault& vault, std::optional<secrets::Coding> coding, bool lets_pass, OnMatch on_match)
      : vault_(vault), coding_(coding), lets_pass_(lets_pass), on_match_(std::move(on_match)) {}

  Judged<void> pass(std::string& data, bool last) override {
    if (!searcher_) {
      if (data.empty() || (vault_.watched->empty() && !coding_)) return {};
      searcher_.emplace(matcher_ = vault_.watched, coding_);
      reported_ = 0;
    }
    if (matcher_ != vault_.watched) searcher_->use(matcher_ = vault_.watched);
    const auto cleared = searcher_->feed(data);
    if (cleared && !lets_pass_) replace_with_view(data, *cleared);
    if (cleared && last) {
      const std::string_view rest = searcher_->finish();
      if (!lets_pass_) data += rest;
    }
    const auto& found = searcher_->found();
    while (reported_ < found.size()) on_match_(found[reported_++]);
    if (!found.empty() && !lets_pass_) return std::unexpected(leak_refusal(found.front()));
    if (!cleared)
      return refused(403, "bad_body", "the body cannot be searched for secrets: " + cleared.error().message);
    if (last) searcher_.reset();
    return {};
  }

 private:
  const Vault& vault_;
  std::optional<secrets::Coding> coding_;
  bool lets_pass_;
  OnMatch on_match_;
  std::shared_ptr<const secrets::Matcher> matcher_;
  std::optional<secrets::Searcher> searcher_;
  std::size_t reported_ = 0;
};

class ScrubFilter final : public Filter {
 public:
  ScrubFilter(const Vault& vault, OnMatch on_match)
      : vault_(vault), on_match_(std::move(on_match)), scrubber_(vault.brokered) {}

  Judged<void> pass(std::string& data, bool last) override {
    scrubber_.use(vault_.brokered);
    replace_with_view(data, scrubber_.feed(data));
    if (last) data += scrubber_.finish();
    while (reported_ < scrubber_.found().size()) on_match_(scrubber_.found()[reported_++]);
    return {};
  }

 private:
  const Vault& vault_;
  OnMatch on_match_;
  secrets::Scrubber scrubber_;
  std::size_t reported_ = 0;
};

}  // namespace

Refusal leak_refusal(const secrets::Match& match) {
  return {
      403, "secret_in_request",
      fmt::format("the request carries the secret `{}` ({})", match.name, secrets::name_of(match.encoding))};
}

std::unique_ptr<Filter> make_leak_filter(const Vault& vault, std::optional<secrets::Coding> coding,
                                         bool lets_pass, OnMatch on_match) {
  return std::make_unique<LeakFilter>(vault, coding, lets_pass, std::move(on_match));
}

std::unique_ptr<Filter> make_scrub_filter(const Vault& vault, OnMatch on_match) {
  return std::make_unique<ScrubFilter>(vault, std::move(on_match));
}

}  // namespace cofferdam::broker
