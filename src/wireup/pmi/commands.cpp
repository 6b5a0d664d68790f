#include "wireup/pmi/commands.h"

#include "model/text.h"

namespace instep::pmi {
namespace {

struct Spelling {
  Version version;
  std::string_view request;
  Command command;
  std::string_view reply;  // empty in PMI-2, which appends "-response"
};

constexpr Spelling spellings[] = {
    {Version::one, "get", Command::get, "get_result"},
    {Version::one, "put", Command::put, "put_result"},
    {Version::one, "barrier_in", Command::barrier, "barrier_out"},
    {Version::one, "init", Command::init, "response_to_init"},
    {Version::one, "get_maxes", Command::limits, "maxes"},
    {Version::one, "get_appnum", Command::appnum, "appnum"},
    {Version::one, "get_universe_size", Command::universe_size, "universe_size"},
    {Version::one, "get_my_kvsname", Command::store_name, "my_kvsname"},
    {Version::one, "publish_name", Command::publish, "publish_result"},
    {Version::one, "unpublish_name", Command::unpublish, "unpublish_result"},
    {Version::one, "lookup_name", Command::lookup, "lookup_result"},
    {Version::one, "spawn", Command::spawn, "spawn_result"},
    {Version::one, "abort", Command::abort},
    {Version::one, "finalize", Command::finalize, "finalize_ack"},
    {Version::two, "kvs-get", Command::get},
    {Version::two, "kvs-put", Command::put},
    {Version::two, "kvs-fence", Command::barrier},
    {Version::two, "fullinit", Command::full_init},
    {Version::two, "job-getid", Command::store_name},
    {Version::two, "info-getjobattr", Command::job_attribute},
    {Version::two, "info-putnodeattr", Command::put_node_attribute},
    {Version::two, "info-getnodeattr", Command::node_attribute},
    {Version::two, "name-publish", Command::publish},
    {Version::two, "name-unpublish", Command::unpublish},
    {Version::two, "name-lookup", Command::lookup},
    {Version::two, "spawn", Command::spawn},
    {Version::two, "abort", Command::abort},
    {Version::two, "finalize", Command::finalize},
};

Spelling spelling_of(const Message& request) {
  for (const Spelling& row : spellings) {
    if (row.version == request.version && row.request == request.command) return row;
  }
  return {request.version, {}, Command::unknown};
}

Message reply_with_code(const Message& request, const char* code, Fields fields) {
  Message reply{request.version, request.version == Version::one
                                     ? std::string(spelling_of(request).reply)
                                     : request.command + "-response"};
  // A threaded client matches replies to requests by this.
  if (const auto thread = request.find("thrid")) reply.fields.emplace_back("thrid", *thread);
  reply.fields.emplace_back("rc", code);
  for (auto& field : fields) reply.fields.push_back(std::move(field));
  return reply;
}

// PMI2_Abort takes no status, so libraries only mention it: "application called
// MPI_Abort(MPI_COMM_WORLD, 7) - process 1", or "Abort(7) on node 1".
std::optional<long long> status_in_text(std::string_view text) {
  const std::size_t call = text.find("Abort(");
  const std::size_t end = text.find(')', call);
  if (end == std::string_view::npos) return std::nullopt;
  return to_integer(split(text.substr(call, end - call), "(, ").back());
}

}  // namespace

Command command_of(const Message& request) { return spelling_of(request).command; }

Message success(const Message& request, Fields fields) {
  return reply_with_code(request, "0", std::move(fields));
}

Message failure(const Message& request, std::string_view one_word_reason) {
  const char* key = request.version == Version::one ? "msg" : "errmsg";
  return reply_with_code(request, "1", {{key, std::string(one_word_reason)}});
}

Message value_reply(const Message& request, std::optional<std::string_view> value) {
  if (request.version == Version::one) {
    return value ? success(request, {{"value", std::string(*value)}})
                 : failure(request, "key_not_found");
  }
  return value ? success(request, {{"found", "TRUE"}, {"value", std::string(*value)}})
               : success(request, {{"found", "FALSE"}});
}

std::optional<std::string> universe_text(int size) {
  return size > 0 ? std::optional(std::to_string(size)) : std::nullopt;
}

int abort_status(const Message& request) {
  auto status = to_integer(request.find("exitcode").value_or(""));
  if (!status) status = status_in_text(request.find("msg").value_or(""));
  if (!status) status = status_in_text(request.find("message").value_or(""));
  return static_cast<int>(status.value_or(1));
}

}  // namespace instep::pmi
