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
  channel::order::StartDaemon request{*word};
  while (++word != arguments.end()) request.command.append(*word).append(" ");

  os::Descriptor socket = os::connect_locally(contact.launcher_socket());
  if (!socket) throw Error("instep-rsh cannot reach mpirun", "it serves only on mpirun's own host");
  os::EventLoop loop;
  int status = exit_status::refused;
  channel::Connection launcher(
      loop, std::move(socket), channel::longest_greeting,
      {[&](std::string_view bytes) { status = channel::decode<int>(bytes); }, [](int /*code*/) {}});
  launcher.queue(channel::Hello{.key = contact.key, .is_remote_shell = true});
  launcher.send(request);
  while (launcher.is_open()) loop.run_once();
  return status;
}

}  // namespace instep::rank
