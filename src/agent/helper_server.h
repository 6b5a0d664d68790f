// Takes the connections of the node's helpers.
#pragma once

#include <list>

#include "channel/connection.h"
#include "channel/helper_messages.h"
#include "channel/messages.h"
#include "os/local_socket.h"

namespace instep::agent {

// The agent's end of the link to one instep-rank.
struct HelperLink {
  int pid = 0;
  std::optional<RankId> rank;
  std::optional<channel::Connection> connection;

  void release(const Ending& ending) {
    connection->send(channel::ToHelper(channel::Release{ending}));
    connection->close();
  }
};

class HelperServer : boost::noncopyable {
 public:
  struct Handlers {
    std::function<void(HelperLink&, channel::FromHelper&&)> message;
    std::function<void(HelperLink&)> gone;  // before its release
  };

  HelperServer(os::EventLoop& loop, os::Descriptor listener, Handlers handlers)
      : loop_(loop), listener_(std::move(listener)), handlers_(std::move(handlers)) {
    loop_.on_readable(listener_.get(), [this] { accept_waiting(); });
  }

  ~HelperServer() { loop_.forget(listener_.get()); }

  std::list<HelperLink>& links() { return links_; }

 private:
  void accept_waiting() {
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

  os::EventLoop& loop_;
  os::Descriptor listener_;
  Handlers handlers_;
  std::list<HelperLink> links_;
};

struct RunningRank {
  RankId id;
  int pid = 0;
  HelperLink* parent = nullptr;  // none: it is our child
};
using RunningRanks = std::function<std::vector<RunningRank>()>;

}  // namespace instep::agent
