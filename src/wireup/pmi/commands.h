#pragma once

#include "wireup/pmi/wire.h"

namespace instep::pmi {

// What a rank can ask, whichever version it asks in.
enum class Command {
  unknown,
  init,
  full_init,
  limits,
  appnum,
  universe_size,
  store_name,
  put,
  get,
  barrier,
  job_attribute,
  put_node_attribute,
  node_attribute,
  publish,
  unpublish,
  lookup,
  spawn,
  abort,
  finalize,
};

Command command_of(const Message& request);

constexpr std::string_view mapping_key = "PMI_process_mapping";
constexpr std::string_view universe_size_key = "universeSize";

// Replies, in the request's version.
Message success(const Message& request, Fields fields = {});
Message failure(const Message& request, std::string_view one_word_reason);
// The reply to any request for a key's value.
Message value_reply(const Message& request, std::optional<std::string_view> value);

// None where the universe has no size, as under Hydra by default.
std::optional<std::string> universe_text(int size);

// The status that the rank gave to MPI_Abort.
int abort_status(const Message& request);

}  // namespace instep::pmi
