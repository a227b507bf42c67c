#include <algorithm>

#include "secrets/decode/embedded_stream.hpp"
#include "secrets/match/matcher.hpp"

namespace cofferdam::secrets {
namespace {

constexpr int max_search_depth = 4;
/// Signatures occur by chance, and such a reader may run on for a while; it must not hide a real one.
constexpr std::size_t max_open_readers = 8;
/// The work that a stream may cause: this much, and so much more for each byte. Deflate cannot pass 1032
/// to 1.
constexpr std::int64_t free_work = std::int64_t{64} << 20;
constexpr std::int64_t work_per_byte = 1100;
constexpr std::int64_t work_per_reader = 4096;

}  // namespace

/// What all the layers of one stream share.
struct SearchTotals {
  std::shared_ptr<const Matcher> matcher;
  std::vector<Match> found;
  std::int64_t work_left = free_work;

  Status spend(std::size_t work) {
    work_left -= static_cast<std::int64_t>(work);
    if (work_left >= 0) return {};
    return bad_input("the data expands to more than {} times its size, so it cannot be searched",
                     work_per_byte);
  }
};

/// One level of a stream: its own bytes, and the compressed data that is open within them.
class SearchLayer {
 public:
  SearchLayer(SearchTotals& totals, int depth) : totals_(totals), depth_(depth), scrubber_(totals.matcher) {}

  void declare(Coding coding) { readers_.push_back({Decompressor::make(coding), nullptr, true}); }
  std::string_view finish() { return scrubber_.finish(); }

  Result<std::string_view> feed(std::string_view chunk) {
    if (scrubbing_with_ != totals_.matcher.get()) scrubber_.use(totals_.matcher);
    scrubbing_with_ = totals_.matcher.get();
    const std::string_view passed = scrubber_.feed(chunk);
    for (; noted_ < scrubber_.found().size(); ++noted_) {
      Match match = scrubber_.found()[noted_];
      if (depth_ > 0) match.encoding = Encoding::compressed;
      note_once(totals_.found, std::move(match));
    }
    for (Reader& reader : readers_) TRY(pump(reader, chunk));
    std::erase_if(readers_, [](const Reader& reader) { return reader.decompressor == nullptr; });
    const bool declared = !readers_.empty() && readers_.front().declared;
    if (!declared && depth_ < max_search_depth) TRY(open_readers(chunk));
    return passed;
  }

 private:
  struct Reader {
    std::unique_ptr<Decompressor> decompressor;  ///< Null once it has ended or failed.
    std::unique_ptr<SearchLayer> inner;
    bool declared = false;
  };

  Status pump(Reader& reader, std::string_view input) {
    while (reader.decompressor != nullptr) {
      const std::size_t before = input.size();
      const Result<std::string_view> piece = reader.decompressor->read(input);
      if (!piece && reader.declared) return Failure(piece.error());
      TRY(totals_.spend(before - input.size() + (piece ? piece->size() : 0)));
      if (piece && !piece->empty()) {
        if (!reader.inner) reader.inner = std::make_unique<SearchLayer>(totals_, depth_ + 1);
        TRY(reader.inner->feed(*piece));
        continue;
      }
      if (piece && (reader.declared || !reader.decompressor->complete())) break;
      reader.decompressor.reset();
    }
    return {};
  }

  Status open_readers(std::string_view chunk) {
    // A signature may straddle the border with the last chunk.
    const std::string border = recent_ + std::string(chunk.substr(0, signature_size - 1));
    for (std::size_t at = 0; at < recent_.size(); ++at) {
      if (find_signature(std::string_view(border).substr(at)) == 0) {
        TRY(open_reader(std::string_view(border).substr(at), std::string_view(recent_).substr(at), chunk));
      }
    }
    const std::string_view ending = chunk.size() >= signature_size - 1 ? chunk : border;
    recent_ = ending.substr(ending.size() - std::min(ending.size(), signature_size - 1));
    for (std::size_t at = find_signature(chunk); at != std::string_view::npos; at = find_signature(chunk)) {
      chunk.remove_prefix(at);
      TRY(open_reader(chunk, "", chunk));
      chunk.remove_prefix(1);
    }
    return {};
  }

  Status open_reader(std::string_view signature, std::string_view earlier, std::string_view rest) {
    TRY(totals_.spend(work_per_reader));
    Reader reader{open_embedded(signature), nullptr};
    TRY(pump(reader, earlier));
    TRY(pump(reader, rest));
    if (reader.decompressor == nullptr) return {};
    // The oldest reader is the one that has best shown itself to be real.
    if (readers_.size() == max_open_readers >> std::min(depth_, 2)) readers_.erase(readers_.begin() + 1);
    readers_.push_back(std::move(reader));
    return {};
  }

  SearchTotals& totals_;
  int depth_;
  Scrubber scrubber_;
  const Matcher* scrubbing_with_ = totals_.matcher.get();
  std::size_t noted_ = 0;
  std::string recent_;
  std::vector<Reader> readers_;
};

struct Searcher::State {
  explicit State(std::shared_ptr<const Matcher> matcher) : totals{std::move(matcher)} {}

  SearchTotals totals;
  SearchLayer outermost{totals, 0};
  bool fed = false;
};

Searcher::Searcher(std::shared_ptr<const Matcher> matcher, std::optional<Coding> declared)
    : state_(std::make_unique<State>(std::move(matcher))) {
  if (declared) state_->outermost.declare(*declared);
}

Searcher::Searcher(Searcher&&) noexcept = default;
Searcher& Searcher::operator=(Searcher&&) noexcept = default;
Searcher::~Searcher() = default;

void Searcher::use(const std::shared_ptr<const Matcher>& matcher) {
  // A stream that began unsearched cannot be decoded from its middle.
  if (state_->fed && state_->totals.matcher->empty()) {
    state_ = std::make_unique<State>(matcher);
  } else if (!matcher->empty()) {
    state_->totals.matcher = matcher;
  }
}

Result<std::string_view> Searcher::feed(std::string_view chunk) {
  state_->fed = true;
  if (state_->totals.matcher->empty()) return chunk;
  std::int64_t& work_left = state_->totals.work_left;
  // Credit does not pile up, so a long upload cannot pay for a bomb at its end.
  work_left = std::min(work_left, free_work) + work_per_byte * static_cast<std::int64_t>(chunk.size());
  return state_->outermost.feed(chunk);
}

std::string_view Searcher::finish() {
  return state_->outermost.finish();
}

const std::vector<Match>& Searcher::found() const {
  return state_->totals.found;
}

}  // namespace cofferdam::secrets
