#pragma once

#include <string>

#include "pmi/pmix/hand_off.h"
#include "pmi/pmix/info.h"
#include "pmi/pmix/name_service.h"
#include "pmi/pmix/server.h"

namespace instep::pmix {

// Where libpmix's requests arrive. Its thread touches only `hand_off`; the rest is the loop's.
struct Inbox {
  WireupHost& host;
  After after;
  HandOff hand_off;
  NameService names;
  int last_ticket = 0;
};

// The functions for libpmix to call. It passes them no pointer of ours, so a process can have one
// inbox, which must outlive the server.
pmix_server_module_t upcalls_into(Inbox& inbox);

// A world's namespace is the launch's name, "@" and its number from 1, as Open MPI 5 expects.
std::string namespace_of(const std::string& launch_name, int world);

}  // namespace instep::pmix
