#pragma once

#include "wireup/pmix/server.h"

namespace instep::pmix {

// While this lives, the process has the environment that libpmix and hwloc should start under.
// They take their settings from nowhere else.
class ServerEnvironment {
 public:
  explicit ServerEnvironment(const ServerSettings& settings);
  ServerEnvironment(const ServerEnvironment&) = delete;
  ServerEnvironment& operator=(const ServerEnvironment&) = delete;
  ~ServerEnvironment();
};

}  // namespace instep::pmix
