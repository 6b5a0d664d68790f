// Follows a rank's PMI messages to Slurm's pmi2 plugin or to Hydra's proxy.
#pragma once

#include <functional>

#include "model/wireup.h"
#include "pmi/protocol/tap.h"
#include "pmi/protocol/wire.h"

namespace instep::pmi {

// What Slurm's pmi2 plugin does not know, or gets wrong.
struct SlurmPlugin {
  int appnum = 0;
  int universe_size = 0;               // 0: not set
  std::optional<std::string> mapping;  // none: too long
  bool mends_answers = true;           // Quirk::pmi2_answers
  bool shortens_values = true;         // Quirk::pmi2_line_length
};

// Hydra needs no mending, but the ranks that it spawns must start through stand-ins.
struct HydraProxy {
  std::string stand_in;
  std::function<int()> next_world;
};

class PmiTap final : public Tap {
 public:
  PmiTap(WireupHost& host, RankId rank, SlurmPlugin server)
      : host_(host), rank_(rank), slurm_(std::move(server)) {}
  PmiTap(WireupHost& host, RankId rank, HydraProxy server)
      : host_(host), rank_(rank), hydra_(std::move(server)) {}

  // Slurm takes whatever one read gives it for one request, so only whole messages pass.
  std::optional<std::size_t> length(std::string_view stream, bool /*is_servers*/) const override {
    return message_length(stream);
  }
  Passage from_rank(std::string_view bytes) override;
  std::string from_server(std::string_view bytes) override;
  std::string farewell() override;

 private:
  std::optional<Message> answer_for_slurm(const Message& request) const;
  std::string mend(std::string_view bytes);

  WireupHost& host_;
  RankId rank_;
  std::optional<SlurmPlugin> slurm_;
  HydraProxy hydra_;
  int spawned_world_ = 0;
  int unanswered_ = 0;
  std::optional<Message> init_reply_;
  std::optional<Version> open_session_;
};

}  // namespace instep::pmi
