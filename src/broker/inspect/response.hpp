// Carries a response from the upstream's stream to the client's, with no brokered value left in it.
#pragma once

#include <memory>
#include <string>

#include "broker/inspect/filter.hpp"
#include "broker/inspect/request.hpp"
#include "broker/io/stream.hpp"

namespace cofferdam::broker {

/// Asks only for codings that a ResponsePipe can look into.
void limit_response_codings(net::HttpHeaders& request_headers, bool has_credential);

class ResponsePipe {
 public:
  ResponsePipe(const Vault& vault, OnMatch on_scrubbed)
      : vault_(vault), on_scrubbed_(std::move(on_scrubbed)) {}

  /// How the request was made.
  struct Terms {
    bool has_credential = false;
    bool takes_codings = false;  ///< The client asked for compression.
    bool is_http2 = false;
  };

  /// Moves the head. A compressed body is delivered decoded if it must be scrubbed.
  Judged<void> begin(Flow& from, Flow& to, const Terms& terms);
  /// The body passes through `reader` too, as the client will see it. It may be null.
  void read_with(std::unique_ptr<Filter> reader) { reader_ = std::move(reader); }
  /// Moves about `window` bytes at most, if `to` has room. Returns whether it changed `to`.
  Judged<bool> move(Flow& from, Flow& to, std::size_t window);

 private:
  void scrub(net::HttpHeaders& headers) const;
  Judged<std::string> decode(Flow& from, std::size_t window);

  const Vault& vault_;
  OnMatch on_scrubbed_;
  std::unique_ptr<Filter> filter_;
  std::unique_ptr<Filter> reader_;
  std::unique_ptr<secrets::Decompressor> decompressor_;
  bool has_decoded_ = false;
  bool decoding_ = false;  ///< The decompressor may have more to give with no more input.
};

}  // namespace cofferdam::broker
