#include "assess/bundle/envelope.hpp"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509.h>
#include <array>
#include "base/json/document.hpp"
#include "base/json/record.hpp"
#include "base/library/library.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"

namespace cofferdam::assess {
namespace {

constexpr std::string_view in_toto_payload_type = "application/vnd.in-toto+json";
constexpr std::size_t max_key_file = 65536;
constexpr std::size_t max_signatures = 64;

using DigestContext = std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)>;

struct EnvelopeSignature {
  std::optional<std::string> key;
  std::string signature;

  void fields(Shape& shape) {
    shape.field("keyid", key);
    shape.field("sig", signature);
  }
};

struct Envelope {
  std::string type;
  std::string payload;
  std::vector<EnvelopeSignature> signatures;

  void fields(Shape& shape) {
    shape.field("payloadType", type);
    shape.field("payload", payload);
    shape.field("signatures", signatures);
  }
};

/// DSSE's pre-authentication encoding, which is what a signature is of.
std::string signed_form(std::string_view statement) {
  return fmt::format("DSSEv1 {} {} {} {}", in_toto_payload_type.size(), in_toto_payload_type,
                     statement.size(), statement);
}

const unsigned char* key_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

bool is_on_p256(const EVP_PKEY* key) {
  std::array<char, 64> group{};
  return EVP_PKEY_is_a(key, "EC") == 1 &&
         EVP_PKEY_get_group_name(key, group.data(), group.size(), nullptr) == 1 &&
         std::string_view(group.data()) == "prime256v1";
}

}  // namespace

struct BundleKey::State {
  std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key{nullptr, EVP_PKEY_free};
  const char* digest = nullptr;  ///< Ed25519 takes none.
};

Result<BundleKey> BundleKey::load_private(const std::string& path) {
  return load(path, true);
}

Result<BundleKey> BundleKey::load_public(const std::string& path) {
  return load(path, false);
}

Result<BundleKey> BundleKey::load(const std::string& path, bool is_private) {
  TRY(load_libraries({Library::crypto}));
  std::string text = TRY(read_text(path, max_key_file));
  const bool holds_private = text.contains("PRIVATE KEY-----");
  const bool is_encrypted = text.contains("ENCRYPTED");
  auto state = std::make_shared<State>();
  const std::unique_ptr<BIO, int (*)(BIO*)> input(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())),
                                                  BIO_free);
  pem_password_cb* const no_password = [](char*, int, int, void*) { return -1; };
  if (input)
    state->key.reset(is_private ? PEM_read_bio_PrivateKey(input.get(), nullptr, no_password, nullptr)
                                : PEM_read_bio_PUBKEY(input.get(), nullptr, no_password, nullptr));
  OPENSSL_cleanse(text.data(), text.size());

  const std::string shown = printable(path);
  const EVP_PKEY* key = state->key.get();
  if (key == nullptr && !is_private && holds_private)
    return bad_input("{} is a private key; `openssl pkey -pubout -in` that file gives the public one", shown);
  if (key == nullptr && is_encrypted)
    return bad_input("{} is encrypted; pipe `openssl pkey -in` that file to `--key -`", shown);
  if (key == nullptr)
    return bad_input("{} holds no {} key in PEM; `openssl genpkey -algorithm ed25519` makes a pair", shown,
                     is_private ? "private" : "public");
  if (is_on_p256(key)) {
    state->digest = "SHA256";
  } else if (EVP_PKEY_is_a(key, "ED25519") != 1) {
    return bad_input("{} is neither an Ed25519 nor a P-256 key", shown);
  }

  std::string der(static_cast<std::size_t>(std::max(i2d_PUBKEY(key, nullptr), 0)), '\0');
  auto* end = reinterpret_cast<unsigned char*>(der.data());
  if (der.empty() || i2d_PUBKEY(key, &end) <= 0) return fail("cannot encode the key in {}", shown);
  BundleKey loaded;
  loaded.state_ = std::move(state);
  loaded.id_ = sha256_hex(der);
  return loaded;
}

Result<std::string> BundleKey::sign(std::string_view message) const {
  const DigestContext context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(static_cast<std::size_t>(EVP_PKEY_get_size(state_->key.get())), '\0');
  std::size_t size = signature.size();
  if (!context ||
      EVP_DigestSignInit_ex(context.get(), nullptr, state_->digest, nullptr, nullptr, state_->key.get(),
                            nullptr) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     key_bytes(message), message.size()) != 1) {
    return fail("OpenSSL cannot sign with this key");
  }
  signature.resize(size);
  return signature;
}

bool BundleKey::has_signed(std::string_view message, std::string_view signature) const {
  const DigestContext context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  return context &&
         EVP_DigestVerifyInit_ex(context.get(), nullptr, state_->digest, nullptr, nullptr, state_->key.get(),
                                 nullptr) == 1 &&
         EVP_DigestVerify(context.get(), key_bytes(signature), signature.size(), key_bytes(message),
                          message.size()) == 1;
}

Result<std::string> seal_envelope(std::string_view statement, const BundleKey& key) {
  const EnvelopeSignature signature{key.id(), to_base64(TRY(key.sign(signed_form(statement))))};
  return encode(Envelope{std::string(in_toto_payload_type), to_base64(statement), {signature}}).dump() + "\n";
}

Result<OpenedEnvelope> open_envelope(std::string_view text, const std::vector<BundleKey>& keys) {
  const Result<Envelope> envelope =
      decode<Envelope>(parse_json(text).value_or(Json()), {.ignore_unknown = true});
  if (!envelope) return refuse("its envelope is malformed: {}", envelope.error().message);
  const std::optional<std::string> statement = from_base64(envelope->payload);
  if (!statement || envelope->type != in_toto_payload_type)
    return refuse("its envelope holds no in-toto statement");
  if (envelope->signatures.size() > max_signatures)
    return refuse("its envelope has more than {} signatures", max_signatures);
  if (keys.empty()) return OpenedEnvelope{*statement, ""};
  // `keyid` is only a hint, and is not signed.
  const std::string message = signed_form(*statement);
  for (const EnvelopeSignature& signature : envelope->signatures) {
    for (const BundleKey& key : keys) {
      if (key.has_signed(message, from_base64(signature.signature).value_or("")))
        return OpenedEnvelope{*statement, key.id()};
    }
  }
  return refuse("its signature is not by the given key, or its statement was changed");
}

}  // namespace cofferdam::assess
