#pragma once

#include <string>
#include <vector>

#include "model/environment.h"
#include "model/error.h"
#include "model/help_message.h"
#include "model/locality.h"
#include "model/world.h"

namespace instep {

// What a wire-up service tells the owner of the ranks. Every call is made on the event loop's
// thread, and none throws.
class WireupHost {
 public:
  virtual ~WireupHost() = default;

  virtual void initialized(RankId rank) = 0;
  virtual void finalized(RankId rank) = 0;
  virtual void aborted(RankId rank, int status) = 0;
  // The rank broke the protocol or asked for what cannot be served, and the launch must end.
  // The error follows the rank's name in the message: "sent a PMI message of 70000 bytes".
  virtual void misbehaved(RankId rank, const Error& error) = 0;
  virtual void show_help(const HelpMessage& help) = 0;
  // Starts a new world, calling back into add_world and attach on the way, and returns its index,
  // or -1: the program may have asked MPI to return errors, and go on.
  virtual int spawn(RankId parent, std::vector<Program> programs) = 0;
};

// Serves PMI or PMIx to the ranks on this node.
class Wireup {
 public:
  // What a rank needs to reach the service.
  struct Attachment {
    Environment variables;
    int descriptor = -1;  // if any: the caller owns it, and gives it to the rank as PMI_FD
  };

  virtual ~Wireup() = default;

  // Not called on a relay.
  virtual void add_world(const World& /*world*/, const std::vector<Locality>& /*localities*/) {}
  virtual Attachment attach(RankId rank) = 0;
  // The rank's process has ended. Whatever it said last is reported before this returns.
  virtual void detach(RankId rank) = 0;
  // After detach: a relay has nothing more to hear from its server.
  virtual bool is_settled() const { return true; }
};

}  // namespace instep
