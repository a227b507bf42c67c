// Tokens that announce themselves with a prefix. Every one is a long run of token characters, and such runs
// are rare in text, so the search finds the runs 64 bytes at a time and tries the prefixes only there.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/encoding.hpp"
#include "secrets/detect_rules.hpp"
#include "secrets/secret.hpp"

namespace cofferdam::secrets::rules {
namespace {

enum class Letters : std::uint8_t { alnum, upper, hex, word, url, dotted, base64, path };
enum class Trait : std::uint8_t {
  none,
  label,    ///< The prefix names the value and is no part of it.
  shipped,  ///< The provider has publishers put it in their programs.
};

struct TokenFormat {
  std::string_view prefix;
  std::string_view kind;
  Letters letters;
  std::uint16_t min;  ///< Of what follows the prefix.
  std::uint16_t max;
  Trait trait = Trait::none;
};

// Lengths are generous, because providers lengthen their tokens. A longer prefix stands before its own start.
constexpr auto token_formats = std::to_array<TokenFormat>({
    {"AKIA", "aws-access-key", Letters::upper, 16, 16},
    {"ASIA", "aws-access-key", Letters::upper, 16, 16},
    {"ABIA", "aws-access-key", Letters::upper, 16, 16},
    {"ACCA", "aws-access-key", Letters::upper, 16, 16},
    {"AccountKey=", "azure-storage-key", Letters::base64, 86, 88, Trait::label},
    {"SharedAccessKey=", "azure-shared-key", Letters::base64, 43, 44, Trait::label},
    {"AIza", "google-api-key", Letters::url, 35, 35, Trait::shipped},
    {"GOCSPX-", "google-client-secret", Letters::url, 28, 28, Trait::shipped},
    {"ya29.", "google-access-token", Letters::dotted, 50, 2048},
    {"ghp_", "github-token", Letters::alnum, 30, 251},
    {"gho_", "github-token", Letters::alnum, 30, 251},
    {"ghu_", "github-token", Letters::alnum, 30, 251},
    {"ghs_", "github-token", Letters::dotted, 30, 2048},
    {"ghr_", "github-token", Letters::alnum, 30, 251},
    {"github_pat_", "github-token", Letters::word, 50, 244},
    {"glpat-", "gitlab-token", Letters::dotted, 20, 400},
    {"gloas-", "gitlab-token", Letters::dotted, 20, 400},
    {"gldt-", "gitlab-token", Letters::dotted, 20, 400},
    {"glrt-", "gitlab-token", Letters::dotted, 20, 400},
    {"glrtr-", "gitlab-token", Letters::dotted, 20, 400},
    {"glcbt-", "gitlab-token", Letters::dotted, 20, 2048},
    {"glptt-", "gitlab-token", Letters::dotted, 20, 400},
    {"glagent-", "gitlab-token", Letters::dotted, 20, 400},
    {"glsoat-", "gitlab-token", Letters::dotted, 20, 400},
    {"sk-ant-", "anthropic-key", Letters::url, 32, 300},
    {"sk-or-v1-", "openrouter-key", Letters::hex, 64, 64},
    {"sk-proj-", "openai-key", Letters::url, 32, 300},
    {"sk-svcacct-", "openai-key", Letters::url, 32, 300},
    {"sk-admin-", "openai-key", Letters::url, 32, 300},
    {"sk-", "openai-key", Letters::alnum, 32, 64},
    {"hf_", "huggingface-token", Letters::alnum, 34, 40},
    {"gsk_", "groq-key", Letters::alnum, 48, 56},
    {"xai-", "xai-key", Letters::alnum, 70, 90},
    {"r8_", "replicate-token", Letters::alnum, 37, 40},
    {"xoxe.", "slack-token", Letters::url, 40, 400},
    {"xoxb-", "slack-token", Letters::url, 24, 250},
    {"xoxp-", "slack-token", Letters::url, 24, 250},
    {"xoxa-", "slack-token", Letters::url, 24, 250},
    {"xoxr-", "slack-token", Letters::url, 24, 250},
    {"xoxs-", "slack-token", Letters::url, 24, 250},
    {"xoxe-", "slack-token", Letters::url, 24, 400},
    {"xapp-", "slack-token", Letters::url, 24, 250},
    {"hooks.slack.com/services/", "slack-webhook", Letters::path, 40, 80, Trait::label},
    {"sk_live_", "stripe-key", Letters::alnum, 20, 247},
    {"rk_live_", "stripe-key", Letters::alnum, 20, 247},
    {"whsec_", "webhook-secret", Letters::base64, 32, 88},
    {"npm_", "npm-token", Letters::alnum, 36, 36},
    {"pypi-", "pypi-token", Letters::url, 50, 2048},
    {"rubygems_", "rubygems-key", Letters::hex, 48, 48},
    {"dckr_pat_", "docker-token", Letters::url, 24, 64},
    {"dckr_oat_", "docker-token", Letters::url, 24, 64},
    {"hvs.", "vault-token", Letters::url, 24, 400},
    {"hvb.", "vault-token", Letters::url, 24, 2048},
    {"dop_v1_", "digitalocean-token", Letters::hex, 64, 64},
    {"doo_v1_", "digitalocean-token", Letters::hex, 64, 64},
    {"dor_v1_", "digitalocean-token", Letters::hex, 64, 64},
    {"dapi", "databricks-token", Letters::hex, 32, 32},
    {"SG.", "sendgrid-key", Letters::dotted, 66, 66},
    {"shpat_", "shopify-token", Letters::hex, 32, 32},
    {"shpss_", "shopify-token", Letters::hex, 32, 32},
    {"ATATT3", "atlassian-token", Letters::url, 100, 300},
    {"lin_api_", "linear-key", Letters::alnum, 40, 40},
    {"glsa_", "grafana-token", Letters::word, 41, 41},
    {"tskey-", "tailscale-key", Letters::url, 30, 100},
    {"AGE-SECRET-KEY-1", "private-key", Letters::upper, 58, 58},
});

constexpr std::string_view jwt_prefix = "eyJ";
/// "-----BEGIN" in base64, as a kubeconfig or a Kubernetes secret holds a key.
constexpr std::string_view wrapped_pem_prefix = "LS0tLS1CRUdJTi";
constexpr auto aws_secret_names = std::to_array<std::string_view>(
    {"aws_secret_access_key", "AWS_SECRET_ACCESS_KEY", "aws_session_token", "AWS_SESSION_TOKEN"});

/// For each first character, a bit for each second character (modulo 64) that some prefix has.
constexpr std::array<std::uint64_t, 256> prefix_starts = [] {
  std::array<std::uint64_t, 256> starts{};
  const auto add = [&](std::string_view prefix) {
    starts[static_cast<unsigned char>(prefix[0])] |= std::uint64_t{1} << (prefix[1] & 63);
  };
  for (const TokenFormat& format : token_formats) add(format.prefix);
  for (const std::string_view name : aws_secret_names) add(name);
  add(jwt_prefix);
  add(wrapped_pem_prefix);
  return starts;
}();

constexpr bool is_of(Letters letters, char c) {
  switch (letters) {
    case Letters::alnum:
      return is_alnum(c);
    case Letters::upper:
      return is_upper(c) || is_digit(c);
    case Letters::hex:
      return is_digit(c) || ((c | 32) >= 'a' && (c | 32) <= 'f');
    case Letters::word:
      return is_alnum(c) || c == '_';
    case Letters::url:
      return is_base64url(c);
    case Letters::dotted:
      return is_base64url(c) || c == '.';
    case Letters::base64:
      return is_base64(c);
    case Letters::path:
      return is_alnum(c) || c == '/';
  }
  return false;
}

constexpr std::array<bool, 256> run_characters = [] {
  std::array<bool, 256> table{};
  for (char c = 0; c < 127; ++c) {
    table[static_cast<unsigned char>(c)] =
        is_alnum(c) || c == '-' || c == '.' || c == '/' || c == '_' || c == '+' || c == '=';
  }
  return table;
}();

/// A bit for each of the 64 bytes at `data` that is one of `run_characters`.
std::uint64_t run_mask(const char* data) {
  using Bytes = unsigned char __attribute__((vector_size(16)));
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t mask = 0;
  for (int block = 0; block < 4; ++block) {
    Bytes bytes;
    std::memcpy(&bytes, data + 16 * block, sizeof bytes);
    const auto inside =
        ((bytes | 32) - 'a' < 26) | (bytes - '-' < 13) | (bytes == '_') | (bytes == '+') | (bytes == '=');
    std::array<std::uint64_t, 2> halves{};
    std::memcpy(halves.data(), &inside, sizeof inside);
    // The multiplication gathers the top bit of each byte into the highest byte.
    const auto gather = [](std::uint64_t half) {
      return ((half & 0x8080808080808080) * 0x2040810204081) >> 56;
    };
    mask |= (gather(halves[0]) | gather(halves[1]) << 8) << (16 * block);
  }
  return mask;
}

/// The start of the first run of at least 17 token characters from `at` on, or the end of `text`.
std::size_t next_run(std::string_view text, std::size_t at) {
  for (; at < text.size(); at += 48) {
    std::array<char, 64> padded{};
    const char* data = text.data() + at;
    if (text.size() - at < padded.size()) {
      std::memcpy(padded.data(), data, text.size() - at);
      data = padded.data();
    }
    std::uint64_t starts = run_mask(data);
    for (const int shift : {1, 2, 4, 8, 1}) starts &= starts >> shift;
    if (starts != 0) return at + static_cast<std::size_t>(std::countr_zero(starts));
  }
  return text.size();
}

/// A token starts a word, or follows an escape such as \n or %3A.
bool starts_word(std::string_view text, std::size_t at) {
  if (at == 0 || !is_alnum(text[at - 1])) return true;
  return (at >= 2 && text[at - 2] == '\\') || (at >= 3 && text[at - 3] == '%');
}

/// Tells a token from a name such as "hvs.default_lease_duration_seconds" and from a documented sample.
bool is_token_body(std::string_view body, Letters letters) {
  if (is_stand_in(body)) return false;
  if (letters == Letters::upper || letters == Letters::hex || letters == Letters::alnum) return true;
  return std::ranges::any_of(body, is_digit) ||
         (std::ranges::any_of(body, is_upper) && std::ranges::any_of(body, is_lower));
}

class TokenSearch {
 public:
  TokenSearch(std::string_view text, FileRole role, Hits& hits) : text_(text), role_(role), hits_(hits) {}

  void run() {
    for (std::size_t at = next_run(text_, 0); at < text_.size(); at = next_run(text_, at)) {
      while (at < text_.size() && run_characters[static_cast<unsigned char>(text_[at])]) {
        at += may_start(at) ? std::max<std::size_t>(1, read_at(at)) : 1;
      }
    }
  }

 private:
  [[nodiscard]] bool may_start(std::size_t at) const {
    return at + 1 < text_.size() &&
           (prefix_starts[static_cast<unsigned char>(text_[at])] >> (text_[at + 1] & 63) & 1) != 0 &&
           starts_word(text_, at);
  }

  /// Returns how much of the text it has dealt with.
  std::size_t read_at(std::size_t at) {
    const std::string_view rest = text_.substr(at);
    if (rest.starts_with(jwt_prefix)) return read_jwt_at(at);
    if (rest.starts_with(wrapped_pem_prefix)) return read_wrapped_pem(at);
    for (const std::string_view name : aws_secret_names) {
      if (rest.starts_with(name)) return read_aws_setting(at, name);
    }
    for (const TokenFormat& format : token_formats) {
      if (rest[0] == format.prefix[0] && rest.starts_with(format.prefix)) return read_token(at, format);
    }
    return 0;
  }

  std::size_t read_token(std::size_t at, const TokenFormat& format) {
    const std::size_t body_at = at + format.prefix.size();
    std::string_view body =
        leading(text_.substr(body_at, format.max + 1U), [&](char c) { return is_of(format.letters, c); });
    while (body.ends_with('.')) body.remove_suffix(1);
    const std::size_t end = body_at + body.size();
    if (body.size() < format.min) return 0;
    if (body.size() > format.max) return end - at;
    if (end < text_.size() && is_alnum(text_[end])) return 0;
    if (format.letters == Letters::upper && is_inside_base64(at, end)) return 0;
    // A placeholder goes on past the "_" at which some formats end.
    const std::string_view word =
        text_.substr(at, end - at + leading(text_.substr(end, 32), is_base64url).size());
    if (!is_token_body(body, format.letters) || is_placeholder(word)) return end - at;
    // A publisher's samples are often words, padded with zeros to the right length.
    if (role_ == FileRole::package && (format.trait == Trait::shipped || body.contains("00000000")))
      return end - at;

    const std::size_t start = format.trait == Trait::label ? body_at : at;
    hits_.push_back({start, format.kind, std::string(text_.substr(start, end - start)), std::nullopt});
    if (format.kind == "aws-access-key") find_aws_secret_near(at);
    return end - at;
  }

  /// Base64 of sparse binary data is nearly all capitals, and "+" or "/" then pass for word boundaries.
  [[nodiscard]] bool is_inside_base64(std::size_t start, std::size_t end) const {
    const auto joins = [](char c) { return c == '+' || c == '/'; };
    return start > 0 && end < text_.size() && joins(text_[start - 1]) && joins(text_[end]);
  }

  std::size_t read_jwt_at(std::size_t at) {
    std::optional<Hit> hit = read_jwt(text_.substr(at), role_);
    if (!hit) return leading(text_.substr(at), is_base64url).size();
    hit->offset = at;
    return hits_.emplace_back(std::move(*hit)).value.size();
  }

  std::size_t read_wrapped_pem(std::size_t at) {
    const std::string_view encoded = leading(text_.substr(at), is_base64);
    Hits keys;
    find_private_keys(from_base64(encoded).value_or(""), keys);
    for (Hit& key : keys) hits_.push_back({at, key.kind, std::move(key.value), std::nullopt});
    return encoded.size();
  }

  std::size_t read_aws_setting(std::size_t at, std::string_view name) {
    const std::size_t gap = leading(text_.substr(at + name.size(), 32), [](char c) {
                              return std::string_view(" \t=:\"'").contains(c);
                            }).size();
    const std::size_t start = at + name.size() + gap;
    const std::string_view value = leading(text_.substr(start), is_base64);
    const bool is_key = name.ends_with('y') || name.ends_with('Y');
    if (gap > 0 && (is_key ? value.size() == 40 : value.size() >= 100) && !is_stand_in(value)) {
      hits_.push_back({start, is_key ? "aws-secret-key" : "aws-session-token", std::string(value), {}});
    }
    return start + value.size() - at;
  }

  /// The secret half of an AWS key has no prefix. It is known by its length, and by the id beside it.
  void find_aws_secret_near(std::size_t id_at) {
    constexpr std::size_t reach = 200;
    const auto is_part = [](char c) { return is_base64(c) && c != '='; };
    for (std::size_t at = id_at - std::min(id_at, reach); at < std::min(text_.size(), id_at + reach); ++at) {
      if (at > 0 && is_part(text_[at - 1])) continue;
      const std::string_view value = leading(text_.substr(at, 41), is_part);
      if (value.size() == 40 && std::ranges::any_of(value, is_upper) &&
          std::ranges::any_of(value, is_lower) && !is_stand_in(value) &&
          (at == 0 || (text_[at - 1] != '_' && text_[at - 1] != '-'))) {
        hits_.push_back({at, "aws-secret-key", std::string(value), std::nullopt});
      }
    }
  }

  std::string_view text_;
  FileRole role_;
  Hits& hits_;
};

}  // namespace

void find_tokens(std::string_view text, FileRole role, Hits& hits) {
  TokenSearch(text, role, hits).run();
}

}  // namespace cofferdam::secrets::rules
