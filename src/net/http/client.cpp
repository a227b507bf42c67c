#include "net/http/client.hpp"

#include <curl/curl.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <mutex>

#include "base/library/library.hpp"
#include "base/text/text.hpp"

namespace cofferdam::net {
namespace {

std::string proxy_variable(const Variables& variables, std::string_view name) {
  for (const auto& [key, value] : variables) {
    if (!value.empty() && equal_ignoring_case(key, name)) return value;
  }
  return {};
}

/// libcurl's own reading of no_proxy knows neither "*.corp.test" nor a port.
bool bypasses_proxy(const Variables& variables, const HostPort& server) {
  const std::string list = lower(proxy_variable(variables, "no_proxy"));
  for (std::string_view entry : split(list, ',')) {
    entry = trim(entry);
    if (entry == "*" || entry == server.text()) return true;
    entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
    if (!entry.empty() && (server.host == entry || server.host.ends_with("." + std::string(entry))))
      return true;
  }
  return is_loopback_host(server.host);
}

/// One request and its reply.
class Transfer {
 public:
  Transfer(const HttpClientOptions& options, const HttpReceiver& receiver)
      : options_(options), receiver_(receiver) {}
  Transfer(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_.get(), easy_.get()); }

  void address(const Url& url) {
    const auto detour = options_.connect_to.find(url.server.text());
    std::string proxy;
    if (detour != options_.connect_to.end()) {
      append(detour_, "::" + detour->second.text());
    } else if (!bypasses_proxy(options_.variables, url.server)) {
      proxy = proxy_variable(options_.variables, url.scheme + "_proxy");
    }
    set(CURLOPT_URL, url.text().c_str());
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_CONNECT_TO, detour_.get());
    // Both are always set, or libcurl would read the environment.
    set(CURLOPT_PROXY, proxy.c_str());
    set(CURLOPT_NOPROXY, "");
    if (proxy.starts_with("http://") || !proxy.contains("://")) set(CURLOPT_PROXYPORT, 80L);
  }

  /// Verifies with the certificates of `context`, which libcurl would otherwise parse for each request.
  void trust(const TlsContext& context) {
    const curl_ssl_ctx_callback lend = [](CURL*, void* theirs, void* ours) {
      X509_STORE* const store = SSL_CTX_get_cert_store(static_cast<SSL_CTX*>(ours));
      return SSL_CTX_set1_verify_cert_store(static_cast<SSL_CTX*>(theirs), store) == 1
                 ? CURLE_OK
                 : CURLE_SSL_CERTPROBLEM;
    };
    set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
    set(CURLOPT_SSL_VERIFYPEER, options_.trust.anybody ? 0L : 1L);
    set(CURLOPT_SSL_VERIFYHOST, options_.trust.anybody ? 0L : 2L);
    set(CURLOPT_CAINFO, static_cast<const char*>(nullptr));
    set(CURLOPT_SSL_CTX_FUNCTION, lend);
    set(CURLOPT_SSL_CTX_DATA, context.get());
  }

  /// `call` must outlive the transfer.
  Status request(const HttpCall& call) {
    if (!is_http_token(call.method)) return bad_input("`{}` is no HTTP method", printable(call.method, 40));
    HttpHeaders headers = call.headers;
    headers.set("Connection", "close");
    headers.erase("Transfer-Encoding");
    headers.erase("Content-Length");
    TRY(headers.serialise());
    // To libcurl "Name;" is an empty header, and "Name:" takes away one that it would add.
    for (const auto& [name, value] : headers.fields)
      append(headers_, trim(value).empty() ? name + ";" : fmt::format("{}: {}", name, value));
    for (const std::string name : {"Accept", "Content-Type", "Expect"}) {
      if (!headers.get(name)) append(headers_, name + ":");
    }
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_USERAGENT, fmt::format("cofferdam/{}", version()).c_str());
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_CUSTOMREQUEST, call.method.c_str());
    if (call.method == "HEAD") {
      set(CURLOPT_NOBODY, 1L);
    } else if (!call.body.empty() || call.method != "GET") {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(call.body.size()));
      set(CURLOPT_POSTFIELDS, call.body.data());
    }
    return accepted_;
  }

  Result<HttpReply> run() {
    const curl_opensocket_callback open = [](void*, curlsocktype, curl_sockaddr* address) {
      return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    };
    const long time = std::max<long>(options_.timeout.count(), 1);
    set(CURLOPT_OPENSOCKETFUNCTION, open);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TIMEOUT_MS, time);
    set(CURLOPT_CONNECTTIMEOUT_MS, time);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_HEADERFUNCTION, hand_to<&Transfer::take_header_line>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, hand_to<&Transfer::take_body>);
    set(CURLOPT_WRITEDATA, this);
    TRY(accepted_);

    std::pair<Fd, Fd> handle;
    if (receiver_.socket) {
      handle = TRY(make_socket_pair());
      receiver_.socket(handle.first.get());
    }
    const Result<CURLcode> code = perform(handle.second);
    if (receiver_.socket) receiver_.socket(-1);
    if (ended_) {
      TRY(*ended_);
    } else if (TRY(code) != CURLE_OK) {
      return explain(*code);
    }
    return std::move(reply_);
  }

 private:
  using List = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

  template <class T>
  void set(CURLoption option, T value) {
    const CURLcode code = curl_easy_setopt(easy_.get(), option, value);
    if (code != CURLE_OK) accepted_ = fail("libcurl refuses a setting: {}", curl_easy_strerror(code));
  }

  void append(List& list, const std::string& line) {
    curl_slist* const first = curl_slist_append(list.get(), line.c_str());
    if (first == nullptr) accepted_ = fail("there is no memory for the request");
    if (!list) list.reset(first);
  }

  [[nodiscard]] long number(CURLINFO what) const {
    long value = 0;
    curl_easy_getinfo(easy_.get(), what, &value);
    return value;
  }

  template <void (Transfer::*take)(std::string_view)>
  static std::size_t hand_to(char* bytes, std::size_t /*one*/, std::size_t size, void* self) {
    auto* const transfer = static_cast<Transfer*>(self);
    (transfer->*take)({bytes, size});
    return transfer->ended_ ? size + 1 : size;
  }

  void take_header_line(std::string_view line) {
    header_size_ += line.size();
    if (header_size_ > max_reply_header) {
      ended_ = fail("the headers are longer than {}", format_size(max_reply_header));
      return;
    }
    if (!trim(line).empty() || reply_.status != 0 || number(CURLINFO_RESPONSE_CODE) < 200) return;
    reply_.status = static_cast<int>(number(CURLINFO_RESPONSE_CODE));
    for (curl_header* field = nullptr;
         (field = curl_easy_nextheader(easy_.get(), CURLH_HEADER, -1, field)) != nullptr;)
      reply_.headers.fields.emplace_back(field->name, trim(field->value));
    if (receiver_.head && !receiver_.head(reply_)) ended_ = Status();
  }

  void take_body(std::string_view bytes) {
    if (receiver_.data) {
      if (!bytes.empty() && !receiver_.data(bytes)) ended_ = Status();
      return;
    }
    reply_.body += bytes;
    if (reply_.body.size() > options_.max_body)
      ended_ = fail("the reply is longer than {}", format_size(options_.max_body));
  }

  /// Gives up when `interruption`, if there is one, becomes readable.
  Result<CURLcode> perform(const Fd& interruption) {
    curl_waitfd other{interruption.get(), CURL_WAIT_POLLIN, 0};
    CURLMcode code = curl_multi_add_handle(multi_.get(), easy_.get());
    for (int count = 0; code == CURLM_OK && (code = curl_multi_perform(multi_.get(), &count)) == CURLM_OK;) {
      if (const CURLMsg* done = curl_multi_info_read(multi_.get(), &count)) return done->data.result;
      code = curl_multi_poll(multi_.get(), &other, interruption ? 1 : 0, 60'000, nullptr);
      if (other.revents != 0) return fail("the request was given up");
    }
    return fail("libcurl failed: {}", curl_multi_strerror(code));
  }

  /// Not from libcurl's detailed message, which may repeat the URL or the proxy's password.
  [[nodiscard]] Failure explain(CURLcode code) const {
    const long tunnel = number(CURLINFO_HTTP_CONNECTCODE);
    const long verdict = number(CURLINFO_SSL_VERIFYRESULT);
    const auto cause = static_cast<int>(number(CURLINFO_OS_ERRNO));
    if (tunnel >= 300) return fail("the proxy answered {}", tunnel);
    switch (code) {
      case CURLE_OPERATION_TIMEDOUT:
        return Failure(Error{"the peer did not answer in time", Fault::no_answer, ETIMEDOUT});
      case CURLE_COULDNT_CONNECT:
        return Failure(
            Error{fmt::format("cannot connect: {}", std::strerror(cause)), Fault::no_answer, cause});
      case CURLE_PEER_FAILED_VERIFICATION:
        return refuse("its certificate is not trusted: {}", verdict > X509_V_ERR_UNSPECIFIED
                                                                ? X509_verify_cert_error_string(verdict)
                                                                : "it is for another host");
      case CURLE_GOT_NOTHING:
      case CURLE_PARTIAL_FILE:
        return fail("the connection closed before the message was complete");
      default:
        return fail("the request failed: {}", curl_easy_strerror(code));
    }
  }

  const HttpClientOptions& options_;
  const HttpReceiver& receiver_;
  List headers_{nullptr, curl_slist_free_all};
  List detour_{nullptr, curl_slist_free_all};
  Status accepted_;
  std::optional<Status> ended_;  ///< By us, and not by libcurl.
  std::size_t header_size_ = 0;
  HttpReply reply_;
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
  const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl_multi_init(), curl_multi_cleanup};
};

}  // namespace

struct HttpClient::State {
  HttpClientOptions options;
  std::mutex mutex;
  std::optional<TlsContext> tls;

  Result<TlsContext> tls_context() {
    const std::lock_guard lock(mutex);
    if (!tls) {
      // OpenSSL honours SSL_CERT_DIR by itself.
      TlsTrust trust = options.trust;
      const auto bundle = options.variables.find("SSL_CERT_FILE");
      if (trust.system && bundle != options.variables.end() && !bundle->second.empty()) {
        trust.files.push_back(bundle->second);
      }
      tls = TRY(TlsContext::client(trust));
    }
    return *tls;
  }

  Result<HttpReply> exchange(const HttpCall& call, const Url& url, const HttpReceiver& receiver) {
    TRY(load_libraries({Library::curl}));
    Transfer transfer(options, receiver);
    transfer.address(url);
    if (url.secure()) transfer.trust(TRY(tls_context()));
    TRY(transfer.request(call));
    return transfer.run();
  }
};

HttpClient::HttpClient(HttpClientOptions options) : state_(std::make_shared<State>()) {
  state_->options = std::move(options);
}

Result<HttpReply> HttpClient::send(const HttpCall& call, const HttpReceiver& receiver) const {
  const Url url = TRY(Url::parse(call.url));
  auto reply = state_->exchange(call, url, receiver);
  if (!reply) return Failure(reply.error().within(fmt::format("{}://{}", url.scheme, url.authority())));
  return reply;
}

}  // namespace cofferdam::net
