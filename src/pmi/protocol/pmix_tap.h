// Follows a rank's connection to a PMIx server that is not ours (Quirk::pmix_relay). The protocol
// is private to PMIx, but no public interface lets a third party see a client finalize or abort, or
// add to what the server tells it.
#pragma once

#include <vector>

#include "model/locality.h"
#include "model/wireup.h"
#include "pmi/protocol/tap.h"

namespace instep::pmi {

// What the server does not know.
struct PmixAdditions {
  int universe_size = 0;  // 0: neither this nor the next two are added
  int appnum = 0;
  bool oversubscribed = false;
  std::vector<Locality> localities;
  std::vector<int> neighbours;     // the node's ranks, added with the localities
  std::optional<Program> program;  // the same, where the world has only one

  bool empty() const { return universe_size == 0 && localities.empty(); }
};

// The stream of a client whose version or encoding is not known passes whole.
class PmixTap final : public Tap {
 public:
  PmixTap(WireupHost& host, RankId rank, PmixAdditions additions)
      : host_(host), rank_(rank), additions_(std::move(additions)) {}

  std::optional<std::size_t> length(std::string_view stream, bool is_servers) const override;
  Passage from_rank(std::string_view message) override;
  std::string from_server(std::string_view message) override;
  std::string farewell() override;

 private:
  enum class State { connected, greeted, accepted, initialized, finalized, opaque };

  void read_greeting(std::string_view body);
  void read_first_request(std::string_view message);
  void give_up();

  WireupHost& host_;
  RankId rank_;
  PmixAdditions additions_;
  State state_ = State::connected;
  bool is_tested_ = false;
  bool is_compact_ = false;   // numbers take seven bits to a byte, as from PMIx 4
  std::string first_header_;  // of the request for the job's description
};

}  // namespace instep::pmi
