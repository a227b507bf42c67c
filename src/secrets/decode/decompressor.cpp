#include "secrets/decode/decompressor.hpp"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/text/text.hpp"

namespace cofferdam::secrets {
namespace {

/// 8 MiB, the most that RFC 9659 lets an HTTP sender use, and what zstd itself uses up to level 19.
constexpr int max_zstd_window_log = 23;

/// Drives a library's decoder, which needs only to say how far one step got.
class SteppedDecompressor : public Decompressor {
 public:
  explicit SteppedDecompressor(After after) : after_(after) {}
  SteppedDecompressor(const SteppedDecompressor&) = delete;

  Result<std::string_view> read(std::string_view& input) final {
    while (!failure_) {
      if (complete_ && (input.empty() || after_ == After::other)) return std::string_view();
      const std::size_t before = input.size();
      const Step step = this->step(input, piece_.data(), complete_);
      complete_ = step.ended;
      failure_ = step.failure;
      // What came out before a fault is handed over first: it may be what the caller is looking for.
      if (step.produced > 0) return std::string_view(piece_.data(), step.produced);
      if (!failure_ && input.size() == before) return std::string_view();
    }
    return bad_input("the compressed data is damaged: {}", failure_);
  }
  [[nodiscard]] bool complete() const final { return complete_; }

 protected:
  struct Step {
    std::size_t produced = 0;
    bool ended = false;
    const char* failure = nullptr;
  };
  /// Writes at most `max_piece` bytes. `again` says that the last step reached an end.
  virtual Step step(std::string_view& input, char* output, bool again) = 0;

 private:
  After after_;
  bool complete_ = false;
  const char* failure_ = nullptr;
  std::array<char, max_piece> piece_;
};

class ZlibDecompressor final : public SteppedDecompressor {
 public:
  ZlibDecompressor(Coding coding, After after) : SteppedDecompressor(after), coding_(coding) {}
  ~ZlibDecompressor() override { inflateEnd(&stream_); }

 private:
  Step step(std::string_view& input, char* output, bool again) override {
    if (!started_) {
      if (input.empty()) return {};
      if (inflateInit2(&stream_, window_bits(input[0])) != Z_OK) return {.failure = "out of memory"};
      started_ = true;
    }
    if (again) inflateReset(&stream_);
    const auto offered = static_cast<uInt>(std::min<std::size_t>(input.size(), std::size_t{1} << 30));
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = offered;
    stream_.next_out = reinterpret_cast<Bytef*>(output);
    stream_.avail_out = max_piece;
    const int code = inflate(&stream_, Z_SYNC_FLUSH);
    input.remove_prefix(offered - stream_.avail_in);
    const bool failed = code != Z_OK && code != Z_STREAM_END && code != Z_BUF_ERROR;
    return {max_piece - stream_.avail_out, code == Z_STREAM_END, failed ? zError(code) : nullptr};
  }

  /// Bare deflate data could start like a zlib header only with padding bits that no compressor sets.
  [[nodiscard]] int window_bits(char first) const {
    if (coding_ == Coding::gzip) return MAX_WBITS + 16;
    return (first & 0x8f) == Z_DEFLATED ? MAX_WBITS : -MAX_WBITS;
  }

  Coding coding_;
  bool started_ = false;
  z_stream stream_{};
};

class BrotliDecompressor final : public SteppedDecompressor {
 public:
  using SteppedDecompressor::SteppedDecompressor;
  ~BrotliDecompressor() override { BrotliDecoderDestroyInstance(state_); }

 private:
  Step step(std::string_view& input, char* output, bool again) override {
    if (state_ == nullptr) return {.failure = "out of memory"};
    if (again) return {.failure = "something follows its end"};
    const auto* next_in = reinterpret_cast<const std::uint8_t*>(input.data());
    auto* next_out = reinterpret_cast<std::uint8_t*>(output);
    std::size_t unread = input.size();
    std::size_t room = max_piece;
    const auto result = BrotliDecoderDecompressStream(state_, &unread, &next_in, &room, &next_out, nullptr);
    input.remove_prefix(input.size() - unread);
    return {max_piece - room, result == BROTLI_DECODER_RESULT_SUCCESS,
            result == BROTLI_DECODER_RESULT_ERROR ? "it is not brotli" : nullptr};
  }

  BrotliDecoderState* state_ = BrotliDecoderCreateInstance(nullptr, nullptr, nullptr);
};

class ZstdDecompressor final : public SteppedDecompressor {
 public:
  explicit ZstdDecompressor(After after) : SteppedDecompressor(after) {
    if (context_ != nullptr) ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax, max_zstd_window_log);
  }
  ~ZstdDecompressor() override { ZSTD_freeDCtx(context_); }

 private:
  Step step(std::string_view& input, char* output, bool /*again*/) override {
    if (context_ == nullptr) return {.failure = "out of memory"};
    // zstd counts calls that get nowhere, and fails after a few.
    if (input.empty() && !filled_) return {};
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output, max_piece, 0};
    const std::size_t code = ZSTD_decompressStream(context_, &to, &from);
    input.remove_prefix(from.pos);
    filled_ = to.pos == max_piece;
    return {to.pos, code == 0, ZSTD_isError(code) != 0 ? ZSTD_getErrorName(code) : nullptr};
  }

  ZSTD_DCtx* context_ = ZSTD_createDCtx();
  bool filled_ = false;
};

}  // namespace

std::optional<Coding> parse_coding(std::string_view token) {
  const std::string name = lower(trim(token));
  if (name == "gzip" || name == "x-gzip") return Coding::gzip;
  if (name == "deflate") return Coding::deflate;
  if (name == "br") return Coding::brotli;
  if (name == "zstd") return Coding::zstd;
  return std::nullopt;
}

std::unique_ptr<Decompressor> Decompressor::make(Coding coding, After after) {
  if (coding == Coding::brotli) return std::make_unique<BrotliDecompressor>(after);
  if (coding == Coding::zstd) return std::make_unique<ZstdDecompressor>(after);
  return std::make_unique<ZlibDecompressor>(coding, after);
}

}  // namespace cofferdam::secrets
