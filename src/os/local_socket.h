// Sockets between one user's processes on a host. Their names are in the abstract namespace, so
// nothing is left behind. None blocks.
#pragma once

#include <set>
#include <vector>

#include "os/descriptor.h"

namespace instep::os {

// Empty if the name is taken.
Descriptor listen_locally(const std::string& name);

// Another user who holds a name could keep us waiting for ever, with a queue that is always full.
enum class IfBusy { wait, fail };

// Empty if nobody listens, or another user does.
Descriptor connect_locally(const std::string& name, IfBusy if_busy = IfBusy::wait);

// Empty if nobody is waiting, or another user was.
Descriptor accept_locally(int listener);

// The names in use that begin with `prefix`, whoever holds them.
std::set<std::string> local_sockets(const std::string& prefix);

int peer_process(int socket);

// As write_some and read_some, for any socket. Descriptors that were sent are closed. At the end
// of the stream errno is 0.
std::optional<std::size_t> send_some(int socket, std::string_view bytes,
                                     std::vector<Descriptor>& enclosed);
std::optional<std::size_t> receive_some(int socket, std::span<char> buffer,
                                        std::vector<Descriptor>& received);

}  // namespace instep::os
