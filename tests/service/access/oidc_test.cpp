// When the issuer's keys are fetched, and for how long they are believed. tests/e2e/test_service_oidc.py
// tries each algorithm and claim with another library's signatures.
#include "service/access/oidc.hpp"

#include <openssl/evp.h>

#include <atomic>

#include "base/text/encoding.hpp"
#include "net/http/server.hpp"
#include "support/testing.hpp"

namespace cofferdam::service {
namespace {

class IssuerKeys : public testing::Test {
 protected:
  IssuerKeys() {
    Fd listener = must(net::listen_on({"127.0.0.1", 0}));
    url_ = "http://" + must(net::local_address(listener.get())).text();
    site_.emplace(must(net::HttpServer::start(
        std::move(listener), [this](const net::HttpRequest& request, net::HttpResponder& responder) {
          (void)responder.send(answer(request));
        })));
    issuer_.emplace(OidcOptions{.issuer = url_, .audience = "us"}, Variables());
  }

  Result<Identity> identify(int key_id, Millis later) {
    const Json header = Json::object({{"alg", "EdDSA"}, {"kid", std::to_string(key_id)}});
    const Json claims = Json::object({{"iss", url_}, {"aud", "us"}, {"sub", "ann"}, {"exp", 1e11}});
    const std::string text = to_base64url(header.dump()) + "." + to_base64url(claims.dump());
    const std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    std::string signature(64, '\0');
    std::size_t size = signature.size();
    EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key_.get());
    EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                   reinterpret_cast<const unsigned char*>(text.data()), text.size());
    return issuer_->identify(text + "." + to_base64url(signature), start_ + later);
  }

  std::atomic<int> published_id = 1;
  std::atomic<int> fetches = 0;
  std::atomic<bool> down = false;

 private:
  net::HttpResponse answer(const net::HttpRequest& request) {
    if (down) return net::HttpResponse::error(503, "down");
    if (request.path() != "/keys")
      return net::HttpResponse::json(200, Json::object({{"issuer", url_}, {"jwks_uri", url_ + "/keys"}}));
    ++fetches;
    std::string x(32, '\0');
    std::size_t size = x.size();
    EVP_PKEY_get_raw_public_key(key_.get(), reinterpret_cast<unsigned char*>(x.data()), &size);
    const Json jwk = Json::object(
        {{"kty", "OKP"}, {"crv", "Ed25519"}, {"kid", std::to_string(published_id)}, {"x", to_base64url(x)}});
    return net::HttpResponse::json(200, Json::object({{"keys", Json::array({jwk})}}));
  }

  const std::shared_ptr<EVP_PKEY> key_{EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free};
  const Time start_ = now();
  std::string url_;
  std::optional<net::HttpServer> site_;
  std::optional<OidcIssuer> issuer_;
};

TEST_F(IssuerKeys, ANewKeyIsFetchedButCallersCannotFloodTheIssuer) {
  EXPECT_TRUE(identify(1, Millis(0)));
  published_id = 2;
  EXPECT_FALSE(identify(2, OidcIssuer::fetch_interval - Millis(1)));
  EXPECT_EQ(fetches, 1);
  EXPECT_TRUE(identify(2, std::chrono::minutes(2)));
}

TEST_F(IssuerKeys, AWithdrawnKeyStopsWorking) {
  EXPECT_TRUE(identify(1, Millis(0)));
  published_id = 2;
  EXPECT_TRUE(identify(1, OidcIssuer::refresh_after - Millis(1)));
  EXPECT_FALSE(identify(1, OidcIssuer::refresh_after));
}

TEST_F(IssuerKeys, AnOutageIsBridgedForAWhileAndThenNobodyGetsIn) {
  EXPECT_TRUE(identify(1, Millis(0)));
  down = true;
  EXPECT_TRUE(identify(1, OidcIssuer::believe_for - Millis(1)));
  EXPECT_TRUE(contains(error_of(identify(1, OidcIssuer::believe_for)), "cannot be had"));
}

TEST(Jwt, ALongOneIsRefusedUnread) {
  EXPECT_TRUE(contains(error_of(Jwt::parse(std::string(max_jwt_size + 1, 'a'))), "longer"));
}

}  // namespace
}  // namespace cofferdam::service
