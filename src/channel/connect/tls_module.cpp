// The only user of OpenSSL. It works on memory, so the sockets stay the Connection's.
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <cstdio>
#include <memory>

#include "channel/cipher.h"

namespace instep::channel {
namespace {

// Honest handshakes take a quarter of this, with the largest key shares.
constexpr std::size_t longest_handshake = 8192;

unsigned give_key(SSL* ssl, const char* /*identity*/, unsigned char* key, unsigned room) {
  return static_cast<const std::string*>(SSL_get_app_data(ssl))
      ->copy(reinterpret_cast<char*>(key), room);
}

unsigned name_and_give_key(SSL* ssl, const char* /*hint*/, char* identity, unsigned identity_room,
                           unsigned char* key, unsigned room) {
  std::snprintf(identity, identity_room, "instep");
  return give_key(ssl, identity, key, room);
}

SSL_CTX* make_context() {
  // A user's modules may point OPENSSL_CONF at the file of another release.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_LOAD_SSL_STRINGS |
                       OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS | OPENSSL_INIT_NO_ATEXIT,
                   nullptr);
  SSL_CTX* context = SSL_CTX_new(TLS_method());
  if (context == nullptr || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") != 1) {
    return nullptr;
  }
  SSL_CTX_set_psk_server_callback(context, give_key);
  SSL_CTX_set_psk_client_callback(context, name_and_give_key);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  return context;
}

class TlsSession final : public Cipher {
 public:
  TlsSession(SSL* ssl, std::string_view key, bool is_server) : ssl_(ssl, SSL_free), key_(key) {
    SSL_set_app_data(ssl, &key_);
    // No certificate is trusted, so a server that offers one in place of the key fails.
    if (!is_server) SSL_set_verify(ssl, SSL_VERIFY_PEER, nullptr);
    is_server ? SSL_set_accept_state(ssl) : SSL_set_connect_state(ssl);
  }

  bool decrypt(std::string_view bytes, std::string& plain, std::string& wire) override {
    begin_call(bytes);
    std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
    int count = 0;
    while ((count = SSL_read(ssl_.get(), record.data(), record.size())) > 0)
      plain.append(record.data(), count);
    const bool wants_more = SSL_get_error(ssl_.get(), count) == SSL_ERROR_WANT_READ;
    if (!has_proof()) unproven_bytes_ += bytes.size();
    end_call(wire);
    return wants_more && unproven_bytes_ <= longest_handshake;
  }

  bool has_proof() const override { return SSL_is_init_finished(ssl_.get()) == 1; }

  bool encrypt(std::string_view plain, std::string& wire) override {
    begin_call({});
    const int count = SSL_write(ssl_.get(), plain.data(), static_cast<int>(plain.size()));
    end_call(wire);
    return count == std::ssize(plain);
  }

 private:
  // A buffer never shrinks, so each call has its own, and thousands of idle sessions hold none.
  void begin_call(std::string_view bytes) {
    ERR_clear_error();
    BIO* input = BIO_new_mem_buf(bytes.empty() ? "" : bytes.data(), static_cast<int>(bytes.size()));
    BIO_set_mem_eof_return(input, -1);
    output_ = BIO_new(BIO_s_mem());
    SSL_set_bio(ssl_.get(), input, output_);
  }

  void end_call(std::string& wire) {
    char* bytes = nullptr;
    if (const long count = BIO_get_mem_data(output_, &bytes); count > 0) wire.append(bytes, count);
    SSL_set_bio(ssl_.get(), nullptr, nullptr);
  }

  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
  std::string key_;
  BIO* output_ = nullptr;
  std::size_t unproven_bytes_ = 0;
};

}  // namespace

extern "C" __attribute__((visibility("default"))) Cipher* instep_make_cipher(std::string_view key,
                                                                             bool is_server) {
  static SSL_CTX* const context = make_context();
  SSL* ssl = SSL_new(context);
  return ssl != nullptr ? new TlsSession(ssl, key, is_server) : nullptr;
}

}  // namespace instep::channel
