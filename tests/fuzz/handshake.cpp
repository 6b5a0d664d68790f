#include "channel/connect/tls.h"
#include "fuzz.h"

namespace {

using instep::channel::Cipher;

std::unique_ptr<Cipher> end_with_key(char letter, bool is_server) {
  return std::unique_ptr<Cipher>(
      instep::channel::instep_make_cipher(std::string(32, letter), is_server));
}

void feed(Cipher& cipher, std::string_view bytes, std::string& wire) {
  std::string plain;
  cipher.decrypt(bytes, plain, wire);
  require(plain.empty() && !cipher.has_proof());
}

}  // namespace

// Whoever lacks the key gets no proof and no message through, with any bytes or with a damaged
// handshake of another launch.
void exercise(std::string_view input) {
  std::string hello;
  std::string reply;
  feed(*end_with_key('b', false), {}, hello);
  feed(*end_with_key('b', true), hello, reply);
  for (const bool is_server : {false, true}) {
    std::string damaged = is_server ? hello : reply;
    for (std::size_t at = 0; at + 1 < input.size(); at += 2)
      damaged[static_cast<unsigned char>(input[at]) * damaged.size() / 256] ^= input[at + 1];
    std::string wire;
    feed(*end_with_key('a', is_server), damaged, wire);
    feed(*end_with_key('a', is_server), input, wire);
  }
}
