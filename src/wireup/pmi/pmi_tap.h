// Follows a rank's PMI messages to Slurm's pmi2 plugin, on the srun route.
#pragma once

#include "wireup/coordinator/service.h"
#include "wireup/pmi/wire.h"

namespace instep::pmi {

// What Slurm's pmi2 plugin does not know, or gets wrong.
struct SlurmPlugin {
  int appnum = 0;
  int universe_size = 0;               // 0: not set
  std::optional<std::string> mapping;  // none: too long
  bool corrects_answers = true;        // Workaround::pmi2_answers
  bool shortens_values = true;         // Workaround::pmi2_line_length
};

// Slurm takes whatever one read gives it for one request, so it must be given whole messages.
class PmiTap {
 public:
  struct Passage {
    std::string to_server;
    std::string to_rank;
  };

  PmiTap(WireupHost& host, RankId rank, SlurmPlugin slurm)
      : host_(host), rank_(rank), slurm_(std::move(slurm)) {}

  // Both may throw Error.
  Passage from_rank(std::string_view bytes);
  std::string from_server(std::string_view bytes);

 private:
  std::optional<Message> answer_for_slurm(const Message& request) const;

  WireupHost& host_;
  RankId rank_;
  SlurmPlugin slurm_;
  int unanswered_ = 0;
  std::optional<Message> init_reply_;
};

}  // namespace instep::pmi
