#include "os/cpu_claims.h"

#include <sys/socket.h>
#include <sys/un.h>

namespace instep::os {

CpuClaims claim_cpus(const std::string& scope, const CpuSet& candidates, std::size_t count) {
  CpuClaims claims;
  for (const int cpu : candidates) {
    if (claims.cpus.size() == count) break;
    // An abstract socket's name has one owner at a time. It never listens.
    sockaddr_un address{AF_UNIX, {}};
    ("instep/" + scope + "/" + std::to_string(cpu))
        .copy(address.sun_path + 1, sizeof address.sun_path - 1);
    Descriptor hold(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (bind(hold.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
      continue;
    claims.cpus.push_back(cpu);
    claims.holds.push_back(std::move(hold));
  }
  return claims.cpus.size() == count ? std::move(claims) : CpuClaims{};
}

}  // namespace instep::os
