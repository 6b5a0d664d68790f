#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/wireup.h"
#include "pmi/protocol/wire.h"

namespace instep::pmi {

// What Slurm's pmi2 plugin does not know, or gets wrong.
struct SlurmPlugin {
  int appnum = 0;
  int universe_size = 0;               // 0: not set
  std::optional<std::string> mapping;  // none: too long
};

// Hydra needs no mending, but the ranks that it spawns must start through stand-ins.
struct HydraProxy {
  std::string stand_in;
  std::function<int()> next_world;
};

// Decides what becomes of the messages between one rank and a PMI server that is not ours.
class Relay {
 public:
  struct Verdict {
    std::string forward;           // to the server
    std::optional<Message> reply;  // given in its stead
  };

  Relay(WireupHost& host, RankId rank, SlurmPlugin server);
  Relay(WireupHost& host, RankId rank, HydraProxy server);

  // Throws Error, worded to follow the rank's name, for a request that the server must not see.
  Verdict from_rank(std::string_view bytes);

  // The server's reply with its mistakes mended; none if it has none.
  std::optional<std::string> mend(std::string_view bytes);

  // What to send for a rank that has gone, lest Hydra kill the others. Empty if nothing.
  std::string farewell();

 private:
  std::optional<Message> answer_for_slurm(const Message& request) const;

  WireupHost& host_;
  RankId rank_;
  std::optional<SlurmPlugin> slurm_;
  HydraProxy hydra_;
  int spawned_world_ = 0;
  std::optional<Message> init_reply_;
  std::optional<Version> open_session_;
};

}  // namespace instep::pmi
