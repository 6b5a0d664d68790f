#pragma once

#include <optional>

#include "model/layout.h"
#include "model/wireup.h"
#include "pmi/wire.h"

namespace instep::pmi {

// Decides what becomes of the messages between one rank and Slurm's pmi2 plugin.
class Relay {
 public:
  struct Verdict {
    bool forward = false;
    std::optional<Message> reply;  // given in Slurm's stead
  };

  Relay(WireupHost& host, int rank, int appnum, int universe_size, Layout layout);

  // Throws Error, worded to follow the rank's name, for a request that Slurm must not see.
  Verdict from_rank(const Message& request);

  // Slurm's reply with its mistakes mended; none if it has none.
  std::optional<std::string> mend(std::string_view bytes) const;

 private:
  std::optional<Message> own_value(const Message& request) const;

  WireupHost& host_;
  RankId rank_;
  int appnum_;
  int universe_size_;
  Layout layout_;
};

}  // namespace instep::pmi
