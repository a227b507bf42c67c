#include "secrets/match/stream_worker.hpp"

#include <algorithm>
#include <map>

#include "base/library/library.hpp"
#include "base/os/memory_file.hpp"
#include "base/worker/worker.hpp"
#include "secrets/decode/embedded_stream.hpp"

namespace cofferdam::secrets {
namespace {

struct WatchValues {
  static constexpr std::string_view verb = "watch";
  using Reply = Done;
  std::vector<std::string> values;

  void fields(Shape& shape) { shape.field("values", values); }
};

struct StreamFed {
  std::vector<std::string> compressed;  ///< The fingerprints found within compressed data so far.
  bool whole = true;

  void fields(Shape& shape) {
    shape.field("compressed", compressed);
    shape.field("whole", whole);
  }
};

/// Comes with a file that holds the stream's next bytes.
struct FeedStream {
  static constexpr std::string_view verb = "feed";
  using Reply = StreamFed;
  std::uint64_t stream = 0;
  std::vector<std::uint64_t> ended;

  void fields(Shape& shape) {
    shape.field("stream", stream);
    shape.sparse("ended", ended);
  }
};

Status prepare_streams(std::string_view /*argument*/) {
  return load_libraries({Library::zlib, Library::zstd});
}

Status serve_streams(const Channel& parent) {
  auto matcher = std::make_shared<const Matcher>();
  std::map<std::uint64_t, Searcher> streams;
  const auto watch = [&](const WatchValues& request, std::vector<Fd>& /*files*/) -> Status {
    std::vector<Watched> values;
    values.reserve(request.values.size());
    for (const std::string& value : request.values) values.push_back({"", Secret(value)});
    matcher = std::make_shared<const Matcher>(values);
    return {};
  };
  const auto feed = [&](const FeedStream& request, std::vector<Fd>& files) -> Result<StreamFed> {
    for (const std::uint64_t stream : request.ended) streams.erase(stream);
    Searcher& searcher = streams.try_emplace(request.stream, matcher).first->second;
    searcher.use(matcher);
    const std::string bytes = TRY(read_all(files.at(0).get(), Channel::max_message));
    StreamFed fed{.whole = searcher.feed(bytes).has_value()};
    for (const Match& match : searcher.found()) {
      if (match.encoding == Encoding::compressed) fed.compressed.push_back(match.fingerprint);
    }
    return fed;
  };
  return serve_requests<std::variant<WatchValues, FeedStream>>(parent, Overloaded{watch, feed});
}

COFFERDAM_WORKER stream_job{"cofferdam-watch", serve_streams, prepare_streams};

}  // namespace

StreamWorker::StreamWorker(std::function<std::vector<Watched>()> watched) : watched_(std::move(watched)) {}
StreamWorker::~StreamWorker() = default;

Status StreamWorker::feed(std::uint64_t stream, std::string_view bytes,
                          const std::shared_ptr<const Matcher>& matcher, std::vector<Match>& found) {
  if (!process_) process_ = TRY(Worker::start(stream_job));
  if (told_ != matcher) {
    WatchValues request;
    labels_.clear();
    for (const Watched& watched : watched_()) {
      request.values.emplace_back(watched.value.reveal());
      labels_.push_back({watched.name, watched.value.fingerprint(), Encoding::compressed});
    }
    TRY(process_->call(request));
    told_ = matcher;
  }
  const Fd file = TRY(memory_file(bytes));
  const StreamFed fed = TRY(process_->call(FeedStream{stream, std::exchange(ended_, {})}, {file.get()}));
  for (const std::string& print : fed.compressed) {
    const auto label = std::ranges::find(labels_, print, &Match::fingerprint);
    if (label != labels_.end()) note_once(found, *label);
  }
  if (!fed.whole) return bad_input("the data expands too much to be searched");
  return {};
}

ConfinedSearcher::ConfinedSearcher(std::shared_ptr<const Matcher> matcher, StreamWorker& worker)
    : matcher_(std::move(matcher)), worker_(worker), scrubber_(matcher_) {}

ConfinedSearcher::~ConfinedSearcher() {
  if (stream_ != 0) worker_.ended_.push_back(stream_);
}

void ConfinedSearcher::use(const std::shared_ptr<const Matcher>& matcher) {
  if (matcher != matcher_ && !matcher->empty()) scrubber_.use(matcher_ = matcher);
}

Status ConfinedSearcher::feed(std::string_view chunk) {
  if (matcher_->empty()) return {};
  const std::size_t noted = scrubber_.found().size();
  scrubber_.feed(chunk);
  for (std::size_t at = noted; at < scrubber_.found().size(); ++at) note_once(found_, scrubber_.found()[at]);
  if (stream_ != 0) return worker_.feed(stream_, chunk, matcher_, found_);

  const std::string border = recent_ + std::string(chunk.substr(0, signature_size - 1));
  if (find_signature(border) != std::string_view::npos || find_signature(chunk) != std::string_view::npos)
    return worker_.feed(stream_ = ++worker_.streams_, recent_.append(chunk), matcher_, found_);
  const std::string_view ending = chunk.size() >= signature_size - 1 ? chunk : border;
  recent_ = ending.substr(ending.size() - std::min(ending.size(), signature_size - 1));
  return {};
}

}  // namespace cofferdam::secrets
