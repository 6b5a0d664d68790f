#pragma once

#include <memory>
#include <string>

#include "model/library.h"
#include "model/wireup.h"
#include "os/event_loop.h"

namespace instep::wireup {

struct PmixSetup {
  // Private (0700), and on tmpfs where there is one. The caller makes it, and removes it after the
  // service is gone.
  std::string directory;
  std::string host_name;
  int openmpi_major = 0;  // 0: unknown, or another family
  Family family = Family::none;
};

// Loads libpmix and starts its server, of which a process can have one. Its threads inherit the
// caller's signal mask. The loop and the host must outlive the result.
std::unique_ptr<Wireup> serve_pmix(os::EventLoop& loop, WireupHost& host, const PmixSetup& setup);

}  // namespace instep::wireup
