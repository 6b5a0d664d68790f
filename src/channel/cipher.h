// One end of a TLS session, as a filter of bytes. It is behind an interface so that only a process
// with a link to another host loads the library: see connect/tls.h.
#pragma once

#include <string>
#include <string_view>

namespace instep::channel {

// Each call appends what is to be sent to `wire`, and returns false if the session is broken.
class Cipher {
 public:
  virtual ~Cipher() = default;

  // `plain` gets nothing until the peer has proved that it holds the key.
  virtual bool decrypt(std::string_view bytes, std::string& plain, std::string& wire) = 0;

  virtual bool has_proof() const = 0;
  // Only once it has the proof.
  virtual bool encrypt(std::string_view plain, std::string& wire) = 0;
};

}  // namespace instep::channel
