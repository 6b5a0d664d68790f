#pragma once

#include "agent/leftovers.h"
#include "channel/connection.h"
#include "channel/helper_messages.h"
#include "os/children.h"

namespace instep::agent {

// The agent's end of the link to one instep-rank.
struct HelperLink {
  int pid = 0;
  std::optional<RankId> rank;
  std::optional<channel::Connection> connection;
};

struct RunningRank {
  RankId id;
  int pid = 0;
  HelperLink* parent = nullptr;  // none: it is our child
};

// What the parts of a Node share.
struct NodeContext {
  os::EventLoop& loop;
  const Assignment& assignment;
  Send send;
  std::function<std::vector<RunningRank>()> running_ranks;
  const LaunchSpec& spec = assignment.spec;
  const NodeSpec& node = assignment.node;
  os::Children children{loop};
  Leftovers leftovers{assignment};
};

}  // namespace instep::agent
