#include "channel/connect/tls.h"

#include <gtest/gtest.h>
#include <openssl/ec.h>
#include <openssl/ssl.h>
#include <openssl/x509.h>

namespace instep::channel {
namespace {

const std::string key(32, 'k');

// Two ends, and all that has passed between them.
struct Pair {
  explicit Pair(const std::string& servers_key = key) : server(make_cipher(servers_key, true)) {
    std::string to_client;
    for (int flight = 0; flight < 2; ++flight) {
      std::string to_server;
      is_sound = is_sound && client->decrypt(std::exchange(to_client, {}), plain, to_server) &&
                 server->decrypt(to_server, plain, to_client);
      from_client += to_server;
      from_server += to_client;
    }
  }

  std::unique_ptr<Cipher> client = make_cipher(key, false);
  std::unique_ptr<Cipher> server;
  bool is_sound = true;
  std::string plain, from_client, from_server;
};

TEST(Tls, BothEndsProveTheKeyWithoutSendingIt) {
  const Pair pair;
  EXPECT_TRUE(pair.is_sound && pair.client->has_proof() && pair.server->has_proof());
  EXPECT_EQ((pair.from_client + pair.from_server).find(key.substr(0, 8)), std::string::npos);
}

TEST(Tls, AnotherKeyProvesNothing) {
  const Pair pair(std::string(32, 'x'));
  EXPECT_FALSE(pair.is_sound || pair.client->has_proof() || pair.server->has_proof());
}

TEST(Tls, ARecordedHandshakeProvesNothing) {
  const Pair recorded;
  std::string plain, wire;
  const auto server = make_cipher(key, true);
  EXPECT_FALSE(server->decrypt(recorded.from_client, plain, wire) || server->has_proof());
  const auto client = make_cipher(key, false);
  EXPECT_FALSE(client->decrypt(recorded.from_server, plain, wire) || client->has_proof());
}

TEST(Tls, AMessageIsHiddenAndCannotBeChangedOrRepeated) {
  for (const bool is_changed : {false, true}) {
    Pair pair;
    std::string wire, reply;
    ASSERT_TRUE(pair.server->encrypt("start a daemon", wire));
    EXPECT_EQ(wire.find("daemon"), std::string::npos);
    if (is_changed) wire[7] ^= 1;
    EXPECT_EQ(pair.client->decrypt(wire, pair.plain, reply), !is_changed);
    EXPECT_FALSE(pair.client->decrypt(wire, pair.plain, reply));
    EXPECT_EQ(pair.plain, is_changed ? "" : "start a daemon");
  }
}

TEST(Tls, ACertificateIsNoProof) {
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> own_key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const std::unique_ptr<X509, void (*)(X509*)> certificate(X509_new(), X509_free);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -60);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 60);
  X509_set_pubkey(certificate.get(), own_key.get());
  X509_sign(certificate.get(), own_key.get(), EVP_sha256());
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(SSL_CTX_new(TLS_method()),
                                                             SSL_CTX_free);
  const std::unique_ptr<SSL, void (*)(SSL*)> server(SSL_new(context.get()), SSL_free);
  SSL_use_certificate(server.get(), certificate.get());
  SSL_use_PrivateKey(server.get(), own_key.get());

  const auto client = make_cipher(key, false);
  std::string plain, hello;
  client->decrypt({}, plain, hello);
  BIO* input = BIO_new(BIO_s_mem());
  BIO* output = BIO_new(BIO_s_mem());
  BIO_write(input, hello.data(), static_cast<int>(hello.size()));
  SSL_set_bio(server.get(), input, output);
  ASSERT_EQ(SSL_get_error(server.get(), SSL_accept(server.get())), SSL_ERROR_WANT_READ);
  char* bytes = nullptr;
  const auto count = static_cast<std::size_t>(BIO_get_mem_data(output, &bytes));
  EXPECT_FALSE(client->decrypt({bytes, count}, plain, hello) || client->has_proof());
}

}  // namespace
}  // namespace instep::channel
