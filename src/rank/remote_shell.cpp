// Hands the command to mpirun by its local socket, and waits for the status.
#include "rank/remote_shell.h"

#include <algorithm>

#include "channel/connection.h"
#include "channel/contact_info.h"
#include "channel/messages.h"
#include "os/local_socket.h"
#include "os/own_process.h"

namespace instep::rank {

int run_remote_shell(const std::vector<std::string>& arguments) {
  const channel::ContactInfo contact = channel::contact_in(os::current_environment());
  auto word = std::find_if(arguments.begin(), arguments.end(),
                           [](const std::string& option) { return !option.starts_with('-'); });
  if (word == arguments.end()) throw Error("instep-rsh needs a host and a command");
  const std::string& host = *word;
  std::string command;
  while (++word != arguments.end()) command.append(*word).append(" ");

  os::Descriptor socket = os::connect_locally(contact.launcher_socket());
  if (!socket) throw Error("instep-rsh cannot reach mpirun", "it serves only on mpirun's own host");
  os::EventLoop loop;
  int status = channel::remote_shell_failed;
  bool has_welcome = false;
  const auto hear = [&](std::string_view bytes) {
    if (std::exchange(has_welcome, true)) status = channel::decode<int>(bytes);
  };
  channel::Connection launcher(loop, std::move(socket), channel::longest_order,
                               {hear, [](int /*code*/) {}});
  launcher.send(channel::Hello{.node = host, .command = command});
  while (launcher.is_open()) loop.run_once();
  return status;
}

}  // namespace instep::rank
