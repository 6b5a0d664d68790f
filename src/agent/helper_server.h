// Takes the connections of the node's helpers.
#pragma once

#include <functional>
#include <list>
#include <optional>

#include "channel/connection.h"
#include "channel/helper_messages.h"
#include "model/world.h"

namespace instep::agent {

// The agent's end of the link to one instep-rank.
struct HelperLink {
  int pid = 0;
  std::optional<RankId> rank;
  std::optional<channel::Connection> connection;

  void release(const Ending& ending);
};

class HelperServer {
 public:
  struct Handlers {
    std::function<void(HelperLink&, channel::FromHelper&&)> message;
    std::function<void(HelperLink&)> gone;  // before its release
  };

  HelperServer(os::EventLoop& loop, os::Descriptor listener, Handlers handlers);
  HelperServer(const HelperServer&) = delete;
  HelperServer& operator=(const HelperServer&) = delete;
  ~HelperServer() { loop_.forget(listener_.get()); }

  std::list<HelperLink>& links() { return links_; }

 private:
  void accept_waiting();

  os::EventLoop& loop_;
  os::Descriptor listener_;
  Handlers handlers_;
  std::list<HelperLink> links_;
};

}  // namespace instep::agent
