#include "pmi/relay.h"

#include "model/error.h"
#include "pmi/commands.h"
#include "pmi/mapping.h"

namespace instep::pmi {

Relay::Relay(WireupHost& host, int rank, int appnum, int universe_size, Layout layout)
    : host_(host),
      rank_{0, rank},
      appnum_(appnum),
      universe_size_(universe_size),
      layout_(std::move(layout)) {}

Relay::Verdict Relay::from_rank(const Message& request) {
  switch (command_of(request)) {
    case Command::init:
      host_.initialized(rank_);
      return {true};
    case Command::finalize:
      host_.finalized(rank_);
      return {true};
    case Command::abort:
      // Slurm would kill the whole step at once, and the status with it.
      host_.aborted(rank_, abort_status(request));
      return {false};
    case Command::appnum:
      return {false, success(request, {{"appnum", std::to_string(appnum_)}})};
    case Command::universe_size:
      return {false, success(request, {{"size", std::to_string(universe_size_)}})};
    case Command::get:
    case Command::job_attribute: {
      auto reply = own_value(request);
      return {!reply, std::move(reply)};
    }
    case Command::spawn:
      throw Error("called MPI_Comm_spawn, which the srun route cannot serve",
                  "leave some of the job's slots free for the new ranks, or use --route=native or "
                  "--route=vendor");
    default:
      return {true};
  }
}

std::optional<Message> Relay::own_value(const Message& request) const {
  const std::string_view key = request.text("key");
  if (key == universe_size_key && command_of(request) == Command::job_attribute) {
    return value_reply(request, std::to_string(universe_size_));
  }
  // Before Slurm 24.05 its map is wrong when a node's ranks are not together, so none is better.
  if (key == mapping_key) return value_reply(request, process_mapping(layout_));
  return std::nullopt;
}

std::optional<std::string> Relay::mend(std::string_view bytes) const {
  // Other replies pass undecoded: Slurm does not escape the values in them.
  const std::string_view name = bytes.substr(bytes.find('='));
  if (!name.starts_with("=fullinit-response;") && !name.starts_with("=maxes ")) return std::nullopt;
  // Slurm offers values as long as the longest line that it reads. A library that is offered less
  // splits its long addresses, and the process mapping still fits.
  constexpr std::size_t value_bytes = value_buffer_bytes - 94;
  Message reply = decode(bytes);
  for (auto& [key, value] : reply.fields) {
    if (key == "appnum") value = std::to_string(appnum_);
    if (key == "vallen_max") value = std::to_string(value_bytes);
  }
  return encode(reply);
}

}  // namespace instep::pmi
