#include "broker/io/tls.hpp"

#include <openssl/err.h>
#include <openssl/pkcs12.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <map>

#include "base/library/library.hpp"
#include "base/os/files.hpp"
#include "policy/routes/names.hpp"

namespace cofferdam::broker {
namespace {

constexpr std::uint64_t openssl_options = OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT;

using TlsContext = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;

constexpr const char* hashed_trust_folder = "/etc/ssl/certs";
constexpr std::string_view both_protocols = "\x02h2\x08http/1.1";
/// A wildcard route lets a client ask for any number of names.
constexpr std::size_t max_cached_identities = 512;

const unsigned char* tls_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

TlsContext make_tls_context(const SSL_METHOD* method) {
  TlsContext context(SSL_CTX_new(method), SSL_CTX_free);
  if (!context) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(),
                      SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_ciphersuites(context.get(),
                           "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  return context;
}

TlsSession make_tls_session(SSL_CTX* context) {
  TlsSession session(SSL_new(context), SSL_free);
  if (!session) throw std::bad_alloc();
  return session;
}

int choose_application_protocol(SSL* /*session*/, const unsigned char** chosen, unsigned char* size,
                                const unsigned char* offered, unsigned offered_size, void* /*state*/) {
  const int outcome =
      SSL_select_next_proto(const_cast<unsigned char**>(chosen), size, tls_bytes(both_protocols),
                            both_protocols.size(), offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

bool has_hashed_trust_folder() {
  for (const FolderEntry& entry : list_folder(hashed_trust_folder).value_or(std::vector<FolderEntry>())) {
    if (entry.name.ends_with(".0")) return true;
  }
  return false;
}

}  // namespace

struct Tls::State {
  net::CertificateAuthority authority;
  std::vector<std::shared_ptr<X509>> extra_authorities;
  TlsContext server{nullptr, SSL_CTX_free};
  TlsContext client{nullptr, SSL_CTX_free};
  std::map<std::string, net::TlsIdentity> identities;

  /// Null if none can be issued.
  net::TlsIdentity* identity_of(const std::string& host) {
    if (const auto found = identities.find(host); found != identities.end()) return &found->second;
    auto issued = authority.issue(host == "localhost" ? std::vector<std::string>{host, "127.0.0.1"}
                                                      : std::vector{host});
    if (!issued) return nullptr;
    if (identities.size() >= max_cached_identities) identities.clear();
    return &identities.emplace(host, *std::move(issued)).first->second;
  }

  bool present(SSL* session, const std::string& host) {
    const net::TlsIdentity* identity = identity_of(host);
    return identity != nullptr && SSL_use_certificate(session, identity->certificate.get()) == 1 &&
           SSL_use_PrivateKey(session, identity->key.get()) == 1;
  }

  static int on_server_name(SSL* session, int* alert, void* state) {
    const char* asked = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
    const auto host = (*static_cast<ChooseHost*>(SSL_get_app_data(session)))(asked != nullptr ? asked : "");
    if (host && static_cast<State*>(state)->present(session, *host)) return SSL_TLSEXT_ERR_OK;
    *alert = SSL_AD_UNRECOGNIZED_NAME;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
  }

  void make_server() {
    server = make_tls_context(TLS_server_method());
    // On loopback a full handshake costs little more than making a ticket that few clients would use.
    SSL_CTX_set_num_tickets(server.get(), 0);
    SSL_CTX_set_tlsext_servername_callback(server.get(), on_server_name);
    SSL_CTX_set_tlsext_servername_arg(server.get(), this);
    SSL_CTX_set_alpn_select_cb(server.get(), choose_application_protocol, nullptr);
  }

  void make_client() {
    client = make_tls_context(TLS_client_method());
    SSL_CTX_set_verify(client.get(), SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_security_level(client.get(), 2);
    // A hashed folder is read a certificate at a time. Parsing a whole bundle takes tens of milliseconds.
    if (has_hashed_trust_folder()) {
      SSL_CTX_load_verify_dir(client.get(), hashed_trust_folder);
    } else if (const std::string bundle = system_bundle_path(); !bundle.empty()) {
      SSL_CTX_load_verify_file(client.get(), bundle.c_str());
    }
    for (const auto& extra : extra_authorities)
      X509_STORE_add_cert(SSL_CTX_get_cert_store(client.get()), extra.get());
    // So that `upstream_ca` may name an intermediate authority.
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(client.get()), X509_V_FLAG_PARTIAL_CHAIN);
    ERR_clear_error();
  }
};

std::vector<std::string> system_trust_paths() {
  return {hashed_trust_folder,       "/etc/pki/tls/certs",         "/etc/pki/ca-trust",
          "/etc/ca-certificates",    "/usr/share/ca-certificates", "/usr/local/share/ca-certificates",
          "/var/lib/ca-certificates"};
}

std::string system_bundle_path() {
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/var/lib/ca-certificates/ca-bundle.pem"}) {
    if (exists(path)) return path;
  }
  return {};
}

Result<std::string> make_java_truststore(const net::CertificateAuthority& authority) {
  // Java takes a certificate as trusted only if its bag has this attribute, which names the usages.
  constexpr const char* trusted_key_usage = "2.16.840.1.113894.746875.1.1";
  const auto* any_usage = reinterpret_cast<const unsigned char*>(OBJ_nid2obj(NID_anyExtendedKeyUsage));
  STACK_OF(PKCS12_SAFEBAG)* bags = nullptr;
  STACK_OF(PKCS7)* safes = nullptr;
  PKCS12_SAFEBAG* bag = PKCS12_add_cert(&bags, authority.certificate());
  const bool filled = bag != nullptr && PKCS12_add_friendlyname_utf8(bag, "cofferdam", -1) == 1 &&
                      PKCS12_add1_attr_by_txt(bag, trusted_key_usage, V_ASN1_OBJECT, any_usage, -1) == 1 &&
                      PKCS12_add_safe(&safes, bags, -1, 0, nullptr) == 1;
  const std::unique_ptr<PKCS12, decltype(&PKCS12_free)> store(filled ? PKCS12_add_safes(safes, 0) : nullptr,
                                                              PKCS12_free);
  sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
  sk_PKCS7_pop_free(safes, PKCS7_free);

  const int size = store ? i2d_PKCS12(store.get(), nullptr) : 0;
  if (size <= 0) return fail("cannot make the Java truststore: {}", net::openssl_error());
  std::string der(static_cast<std::size_t>(size), '\0');
  auto* into = reinterpret_cast<unsigned char*>(der.data());
  i2d_PKCS12(store.get(), &into);
  return der;
}

bool chose_http2(const SSL* session) {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(session, &name, &size);
  return std::string_view(reinterpret_cast<const char*>(name), size) == "h2";
}

Status warm_up_openssl() {
  TRY(load_libraries({Library::ssl}));
  OPENSSL_init_ssl(openssl_options, nullptr);
  SSL_CTX_free(SSL_CTX_new(TLS_method()));  // The first one looks up every algorithm.
  return {};
}

Tls::Tls(std::unique_ptr<State> state) : state_(std::move(state)) {}
Tls::~Tls() = default;

Result<std::unique_ptr<Tls>> Tls::make(std::string_view upstream_ca) {
  OPENSSL_init_ssl(openssl_options, nullptr);
  auto state = std::make_unique<State>(
      State{.authority = TRY(net::CertificateAuthority::make("Cofferdam run authority"))});
  if (!upstream_ca.empty()) {
    auto extra = net::parse_certificates(upstream_ca);
    if (!extra) return Failure(extra.error().within("`upstream_ca` in [network]"));
    state->extra_authorities = *std::move(extra);
  }
  return std::unique_ptr<Tls>(new Tls(std::move(state)));
}

const net::CertificateAuthority& Tls::authority() const {
  return state_->authority;
}

void Tls::prepare(const std::string& host) {
  if (!state_->server) state_->make_server();
  state_->identity_of(host);
}

TlsSession Tls::accept(ChooseHost& choose) {
  if (!state_->server) state_->make_server();
  TlsSession session = make_tls_session(state_->server.get());
  SSL_set_app_data(session.get(), &choose);
  SSL_set_accept_state(session.get());
  return session;
}

TlsSession Tls::connect(const std::string& host, bool offer_http2) {
  if (!state_->client) state_->make_client();
  TlsSession session = make_tls_session(state_->client.get());
  X509_VERIFY_PARAM* check = SSL_get0_param(session.get());
  X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const bool named = policy::is_address(host)
                         ? X509_VERIFY_PARAM_set1_ip_asc(check, host.c_str()) == 1
                         : X509_VERIFY_PARAM_set1_host(check, host.c_str(), host.size()) == 1 &&
                               SSL_set_tlsext_host_name(session.get(), host.c_str()) == 1;
  // The host is canonical, so only memory can be lacking. Going on would accept any name.
  if (!named) throw std::bad_alloc();
  const std::string_view offer = both_protocols.substr(offer_http2 ? 0 : 3);
  SSL_set_alpn_protos(session.get(), tls_bytes(offer), static_cast<unsigned>(offer.size()));
  SSL_set_connect_state(session.get());
  return session;
}

}  // namespace cofferdam::broker
