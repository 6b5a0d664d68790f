// Accepts the helpers of our own user, and decodes what they say.
#include "agent/helper_server.h"

#include "channel/messages.h"
#include "os/local_socket.h"

namespace instep::agent {

void HelperLink::release(const Ending& ending) {
  connection->send(channel::ToHelper(channel::Release{ending}));
  connection->close();
}

HelperServer::HelperServer(os::EventLoop& loop, os::Descriptor listener, Handlers handlers)
    : loop_(loop), listener_(std::move(listener)), handlers_(std::move(handlers)) {
  loop_.on_readable(listener_.get(), [this] { accept_waiting(); });
}

void HelperServer::accept_waiting() {
  while (os::Descriptor socket = os::accept_locally(listener_.get())) {
    HelperLink& link = links_.emplace_back();
    link.pid = os::peer_process(socket.get());
    link.connection.emplace(
        loop_, std::move(socket), channel::longest_report,
        channel::Connection::Handlers{[this, &link](std::string_view bytes) {
                                        handlers_.message(
                                            link, channel::decode<channel::FromHelper>(bytes));
                                      },
                                      [this, &link](int /*code*/) { handlers_.gone(link); }});
  }
}

}  // namespace instep::agent
