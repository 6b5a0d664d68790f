// TLS 1.3 in which the launch's key is the pre-shared key, and there are no certificates.
#pragma once

#include <memory>

#include "channel/cipher.h"
#include "model/error.h"
#include "os/installation.h"
#include "os/own_process.h"

namespace instep::channel {

// All that the module tls.so offers. Null if OpenSSL fails.
extern "C" Cipher* instep_make_cipher(std::string_view key, bool is_server);

// The first call loads OpenSSL, which takes a few milliseconds. Throws Error.
inline std::unique_ptr<Cipher> make_cipher(std::string_view key, bool is_server) {
  static const auto make = reinterpret_cast<decltype(&instep_make_cipher)>(
      os::load_from_module("tls.so", "instep_make_cipher"));
  std::unique_ptr<Cipher> cipher(make(key, is_server));
  if (!cipher) throw Error("OpenSSL cannot make a TLS 1.3 session on " + os::host_name());
  return cipher;
}

}  // namespace instep::channel
