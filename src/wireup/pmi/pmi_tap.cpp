#include "wireup/pmi/pmi_tap.h"

#include "wireup/pmi/commands.h"

namespace instep::pmi {

PmiTap::Passage PmiTap::from_rank(std::string_view bytes) {
  // Real clients wait for each reply, or have one request out for each thread.
  constexpr int most_unanswered = 256;
  const Message request = decode(bytes);
  switch (command_of(request)) {
    case Command::init:
      host_.initialized(rank_);
      break;
    case Command::finalize:
      host_.finalized(rank_);
      break;
    case Command::abort:
      // The server would kill every rank at once, and the status with them.
      host_.aborted(rank_, abort_status(request));
      return {};
    case Command::spawn:
      throw Error("called MPI_Comm_spawn, which does not work on the srun route",
                  "use --route=native");
    default:
      break;
  }
  if (const auto reply = answer_for_slurm(request)) return {{}, encode(*reply)};
  if (++unanswered_ > most_unanswered) throw Error("sends PMI requests without awaiting replies");
  return {std::string(bytes)};
}

std::optional<Message> PmiTap::answer_for_slurm(const Message& request) const {
  const Command command = command_of(request);
  // Slurm hangs up at a finalize and rejects a second init, so it sees only the first init.
  if (command == Command::init && request.find("pmi_version") == "1") return init_reply_;
  if (command == Command::finalize && request.version == Version::one) return success(request);
  switch (slurm_.corrects_answers ? command : Command::unknown) {
    case Command::appnum:
      return success(request, {{"appnum", std::to_string(slurm_.appnum)}});
    case Command::universe_size:
      return success(request, {{"size", universe_text(slurm_.universe_size).value_or("-1")}});
    case Command::job_attribute:
      if (request.text("key") == universe_size_key) {
        return value_reply(request, universe_text(slurm_.universe_size));
      }
      [[fallthrough]];
    case Command::get:
      if (request.text("key") == mapping_key) return value_reply(request, slurm_.mapping);
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

std::string PmiTap::from_server(std::string_view bytes) {
  unanswered_ = std::max(unanswered_ - 1, 0);
  // Other replies pass undecoded: Slurm does not escape the values in them.
  const std::string_view name = bytes.substr(bytes.find('='));
  if (name.starts_with("=response_to_init ")) init_reply_ = decode(bytes);
  // MPICH takes a reply about a name that has no `rc` for a success.
  const bool is_about_name = name.starts_with("=lookup_result ") ||
                             name.starts_with("=publish_result ") ||
                             name.starts_with("=unpublish_result ");
  if (slurm_.corrects_answers && is_about_name && !contains(bytes, " rc=")) {
    const bool found = contains(bytes, " info=ok");
    return std::string(bytes).insert(bytes.find(' '), found ? " rc=0" : " rc=1 msg=not_found");
  }
  if (!name.starts_with("=fullinit-response;") && !name.starts_with("=maxes "))
    return std::string(bytes);
  // A library that is offered less splits its long addresses, and the process mapping still fits.
  constexpr std::size_t value_bytes = value_buffer_bytes - 94;
  Message reply = decode(bytes);
  for (auto& [key, value] : reply.fields) {
    if (key == "appnum" && slurm_.corrects_answers) value = std::to_string(slurm_.appnum);
    if (key == "vallen_max" && slurm_.shortens_values) value = std::to_string(value_bytes);
  }
  return encode(reply);
}

}  // namespace instep::pmi
