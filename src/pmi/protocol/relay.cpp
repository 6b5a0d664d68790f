#include "pmi/protocol/relay.h"

#include "model/error.h"
#include "pmi/protocol/commands.h"
#include "pmi/protocol/spawn.h"

namespace instep::pmi {

Relay::Relay(WireupHost& host, RankId rank, SlurmPlugin server)
    : host_(host), rank_(rank), slurm_(std::move(server)) {}

Relay::Relay(WireupHost& host, RankId rank, HydraProxy server)
    : host_(host), rank_(rank), hydra_(std::move(server)) {}

Relay::Verdict Relay::from_rank(std::string_view bytes) {
  const Message request = decode(bytes);
  open_session_ = request.version;
  switch (command_of(request)) {
    case Command::init:
      host_.initialized(rank_);
      break;
    case Command::finalize:
      open_session_.reset();
      host_.finalized(rank_);
      break;
    case Command::abort:
      // The server would kill every rank at once, and the status with them.
      host_.aborted(rank_, abort_status(request));
      return {};
    case Command::spawn:
      if (slurm_) {
        throw Error("called MPI_Comm_spawn, which the srun route cannot serve",
                    "use --route=native or --route=vendor");
      }
      if (request.version == Version::two) break;
      if (request.number("spawnssofar") == 1) spawned_world_ = hydra_.next_world();
      return {spawn_through(hydra_.stand_in, spawned_world_, request)};
    default:
      break;
  }
  auto reply = slurm_ ? answer_for_slurm(request) : std::nullopt;
  return {reply ? "" : std::string(bytes), std::move(reply)};
}

std::optional<Message> Relay::answer_for_slurm(const Message& request) const {
  switch (command_of(request)) {
    // Slurm hangs up at a finalize and rejects a second init, so it sees only the first init.
    case Command::init:
      return request.find("pmi_version") == "1" ? init_reply_ : std::nullopt;
    case Command::finalize:
      return request.version == Version::one ? std::optional(success(request)) : std::nullopt;
    case Command::appnum:
      return success(request, {{"appnum", std::to_string(slurm_->appnum)}});
    case Command::universe_size:
      return success(request, {{"size", universe_text(slurm_->universe_size).value_or("-1")}});
    case Command::job_attribute:
      if (request.text("key") == universe_size_key) {
        return value_reply(request, universe_text(slurm_->universe_size));
      }
      [[fallthrough]];
    case Command::get:
      // Before Slurm 24.05 its map is wrong when a node's ranks are not together.
      if (request.text("key") == mapping_key) return value_reply(request, slurm_->mapping);
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

std::optional<std::string> Relay::mend(std::string_view bytes) {
  if (!slurm_) return std::nullopt;
  // Other replies pass undecoded: Slurm does not escape the values in them.
  const std::string_view name = bytes.substr(bytes.find('='));
  if (name.starts_with("=response_to_init ")) init_reply_ = decode(bytes);
  // MPICH takes a reply about a name that has no `rc` for a success.
  const bool is_about_name = name.starts_with("=lookup_result ") ||
                             name.starts_with("=publish_result ") ||
                             name.starts_with("=unpublish_result ");
  if (is_about_name && bytes.find(" rc=") == std::string_view::npos) {
    const bool found = bytes.find(" info=ok") != std::string_view::npos;
    return std::string(bytes).insert(bytes.find(' '), found ? " rc=0" : " rc=1 msg=not_found");
  }
  if (!name.starts_with("=fullinit-response;") && !name.starts_with("=maxes ")) return std::nullopt;
  // Slurm offers values as long as the longest line that it reads. A library that is offered less
  // splits its long addresses, and the process mapping still fits.
  constexpr std::size_t value_bytes = value_buffer_bytes - 94;
  Message reply = decode(bytes);
  for (auto& [key, value] : reply.fields) {
    if (key == "appnum") value = std::to_string(slurm_->appnum);
    if (key == "vallen_max") value = std::to_string(value_bytes);
  }
  return encode(reply);
}

std::string Relay::farewell() {
  const auto version = std::exchange(open_session_, std::nullopt);
  return version && !slurm_ ? encode({*version, "finalize"}) : "";
}

}  // namespace instep::pmi
