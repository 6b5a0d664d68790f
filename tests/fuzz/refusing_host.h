#pragma once

#include "wireup/coordinator/service.h"

namespace instep {

struct RefusingHost : WireupHost {
  void initialized(RankId) override {}
  void finalized(RankId) override {}
  void aborted(RankId, int) override {}
  void misbehaved(RankId, const Error&) override {}
  void show_help(const HelpMessage&) override {}
  void ask(wireup::Message, OnReply on_reply) override { on_reply({.ok = false}); }
};

}  // namespace instep
