// libpmix's requests to its host, which become the coordinator's.
#pragma once

#include <pmix_server.h>

#include "wireup/pmix/hand_off.h"
#include "wireup/pmix/server.h"

namespace instep::pmix {

// Where they arrive. libpmix's thread touches only `hand_off` and `launch_name`.
struct Inbox {
  WireupHost& host;
  std::string launch_name;
  After after;
  HandOff hand_off;
  bool has_new_clients = false;
};

// The functions for libpmix to call. It passes them no pointer of ours, so a process can have one
// inbox, which must outlive the server.
pmix_server_module_t* upcalls_into(Inbox& inbox);

}  // namespace instep::pmix
