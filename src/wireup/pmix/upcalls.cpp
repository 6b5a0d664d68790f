// All of these run on libpmix's thread. They copy their arguments, and make no call that waits for
// that thread. One that returns PMIX_SUCCESS calls back once; any other does not call back.
#include "wireup/pmix/upcalls.h"

#include "wireup/pmix/info.h"

namespace instep::pmix {
namespace {

// Open MPI copies its own variables into the request, and these describe the parent alone.
constexpr std::string_view parents_own =
    "OMPI_COMM_WORLD_ OMPI_MCA_ess OMPI_MCA_orte_ess_ OMPI_MCA_orte_app_num OMPI_MCA_pmix "
    "OMPI_APP_CTX_ OMPI_NUM_APP_CTX OMPI_FIRST_RANKS OMPI_UNIVERSE_SIZE OMPI_ARGV OMPI_COMMAND "
    "PMIX_NAMESPACE PMIX_RANK PMIX_SERVER_URI OMPI_MCA_num_procs OMPI_MCA_initial_wdir";

std::vector<std::string> strings_in(char** array) {
  std::vector<std::string> strings;
  for (; array != nullptr && *array != nullptr; ++array) strings.emplace_back(*array);
  return strings;
}

void add_variable(Program& program, std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == 0 || equals == std::string_view::npos || starts_with_any(assignment, parents_own))
    return;
  program.variables.push_back(
      {std::string(assignment.substr(0, equals)), std::string(assignment.substr(equals + 1))});
}

void apply_info(Program& program, Infos infos) {
  if (auto directory = find_text(infos, PMIX_WDIR)) program.directory = std::move(*directory);
  if (auto host = find_text(infos, PMIX_HOST)) program.host = std::move(*host);
  if (auto path = find_text(infos, PMIX_PREFIX)) program.search_path.push_back(*path + "/bin");
  for (const pmix_info_t& info : infos) {
    if (std::string_view(info.key) != PMIX_SET_ENVAR || info.value.type != PMIX_ENVAR) continue;
    const pmix_envar_t& variable = info.value.data.envar;
    if (variable.envar == nullptr || variable.value == nullptr) continue;
    program.variables.push_back({variable.envar, variable.value});
  }
}

Program read_program(const pmix_app_t& app, Infos job_info) {
  Program program{app.maxprocs, strings_in(app.argv)};
  if (program.argv.empty()) program.argv.emplace_back();
  if (app.cmd != nullptr) program.argv.front() = app.cmd;
  if (app.cwd != nullptr) program.directory = app.cwd;
  for (const std::string& entry : strings_in(app.env)) add_variable(program, entry);
  apply_info(program, job_info);
  apply_info(program, {app.info, app.ninfo});
  return program;
}

// Open MPI 4 sends a file, a topic and a text, each after its length. What lies between them
// depends on the build.
std::optional<HelpMessage> unpack_help(std::string_view packed) {
  std::vector<std::string> texts;
  while (packed.size() > 4) {
    std::size_t length = 0;
    for (const unsigned char byte : packed.substr(0, 4)) length = length << 8U | byte;
    const bool is_text = length > 1 && packed.find('\0', 4) == length + 3;
    if (is_text) texts.emplace_back(packed.substr(4, length - 1));
    packed.remove_prefix(is_text ? 4 + length : 1);
  }
  if (texts.size() != 3) return std::nullopt;
  return HelpMessage{texts[0] + " / " + texts[1], texts[2]};
}

using wireup::Reply;

Inbox* the_inbox = nullptr;

// A world of -1 is none of this launch's.
RankId rank_of(const pmix_proc_t& process) {
  const std::string_view name = process.nspace;
  const std::size_t at = name.rfind('@');
  const auto number =
      name.substr(0, at) == the_inbox->launch_name ? to_integer(name.substr(at + 1)) : std::nullopt;
  return {static_cast<int>(number.value_or(0)) - 1, process.rank == PMIX_RANK_WILDCARD
                                                        ? wireup::whole_world
                                                        : static_cast<int>(process.rank)};
}

std::vector<RankId> members_in(const pmix_proc_t* processes, std::size_t count) {
  std::vector<RankId> members = map_list(std::span(processes, count), rank_of);
  std::ranges::sort(members);
  return members;
}

template <typename... Arguments>
pmix_status_t report(void (WireupHost::*tell)(Arguments...), std::decay_t<Arguments>... news) {
  the_inbox->hand_off.post([=] { (the_inbox->host.*tell)(news...); });
  return PMIX_OPERATION_SUCCEEDED;
}

pmix_status_t ask(wireup::Message request, OnReply on_reply) {
  the_inbox->hand_off.post(
      [request = std::move(request), on_reply = std::move(on_reply)]() mutable {
        the_inbox->host.ask(std::move(request), std::move(on_reply));
      });
  return PMIX_SUCCESS;
}

OnReply with_status(pmix_op_cbfunc_t done, void* context, pmix_status_t failure) {
  return [=](const Reply& reply) { done(reply.ok ? PMIX_SUCCESS : failure, context); };
}

OnReply with_data(pmix_modex_cbfunc_t done, void* context, pmix_status_t failure) {
  return [=](const Reply& reply) {
    auto* copy = new std::string(reply.data);
    done(
        reply.ok ? PMIX_SUCCESS : failure, copy->data(), copy->size(), context,
        [](void* owned) { delete static_cast<std::string*>(owned); }, copy);
  };
}

pmix_status_t on_connected(const pmix_proc_t* process, void*, pmix_op_cbfunc_t, void*) {
  the_inbox->hand_off.post([] { the_inbox->has_new_clients = true; });
  return report(&WireupHost::initialized, rank_of(*process));
}

pmix_status_t on_finalized(const pmix_proc_t* process, void*, pmix_op_cbfunc_t, void*) {
  return report(&WireupHost::finalized, rank_of(*process));
}

// The rank waits for the answer, and is ended with the others meanwhile. So it brings none of them
// down, and a rank that died without being told to must have died first.
pmix_status_t on_abort(const pmix_proc_t* process, void*, int status, const char*, pmix_proc_t*,
                       size_t, pmix_op_cbfunc_t done, void* context) {
  the_inbox->hand_off.post([rank = rank_of(*process), status, done, context] {
    the_inbox->host.aborted(rank, status);
    the_inbox->after(1, [done, context] { done(PMIX_SUCCESS, context); });
  });
  return PMIX_SUCCESS;
}

pmix_status_t on_fence(const pmix_proc_t* processes, size_t count, const pmix_info_t* info,
                       size_t info_count, char* data, size_t size, pmix_modex_cbfunc_t done,
                       void* context) {
  const bool collects = data != nullptr && find_flag({info, info_count}, PMIX_COLLECT_DATA);
  return ask(
      wireup::Enter{"fence", members_in(processes, count), collects ? std::string(data, size) : ""},
      with_data(done, context, PMIX_ERR_UNREACH));
}

pmix_status_t on_direct_modex(const pmix_proc_t* process, const pmix_info_t*, size_t,
                              pmix_modex_cbfunc_t done, void* context) {
  return ask(wireup::Fetch{"", rank_of(*process)}, with_data(done, context, PMIX_ERR_NOT_FOUND));
}

// Every agent knows every world, so these two are bare barriers.
pmix_status_t on_connect(const pmix_proc_t* processes, size_t count, const pmix_info_t*, size_t,
                         pmix_op_cbfunc_t done, void* context) {
  return ask(wireup::Enter{"connect", members_in(processes, count)},
             with_status(done, context, PMIX_ERR_UNREACH));
}

pmix_status_t on_disconnect(const pmix_proc_t* processes, size_t count, const pmix_info_t*, size_t,
                            pmix_op_cbfunc_t done, void* context) {
  return ask(wireup::Enter{"disconnect", members_in(processes, count)},
             with_status(done, context, PMIX_ERR_UNREACH));
}

pmix_status_t on_publish(const pmix_proc_t* process, const pmix_info_t* info, size_t count,
                         pmix_op_cbfunc_t done, void* context) {
  const Infos infos(info, count);
  wireup::Publish request{.read_once =
                              find_integer(infos, PMIX_PERSISTENCE) == PMIX_PERSIST_FIRST_READ};
  for (const pmix_info_t& item : infos) {
    if (std::string_view(item.key).starts_with("pmix.")) continue;  // a directive, not data
    request.names.push_back({item.key, pack(item.value), rank_of(*process)});
  }
  return ask(std::move(request), with_status(done, context, PMIX_ERR_DUPLICATE_KEY));
}

pmix_status_t on_unpublish(const pmix_proc_t* process, char** keys, const pmix_info_t*, size_t,
                           pmix_op_cbfunc_t done, void* context) {
  return ask(wireup::Unpublish{"", rank_of(*process), strings_in(keys)},
             with_status(done, context, PMIX_ERR_NOT_FOUND));
}

pmix_status_t on_lookup(const pmix_proc_t*, char** keys, const pmix_info_t* info, size_t count,
                        pmix_lookup_cbfunc_t done, void* context) {
  const Infos infos(info, count);
  const wireup::Lookup request{"", strings_in(keys), find_flag(infos, PMIX_WAIT),
                               find_integer(infos, PMIX_TIMEOUT).value_or(0)};
  return ask(request, [done, context](const Reply& reply) {
    std::vector<pmix_pdata_t> found(reply.names.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      found[i].proc = process_of(the_inbox->launch_name, reply.names[i].owner);
      reply.names[i].key.copy(found[i].key, PMIX_MAX_KEYLEN);
      found[i].value = unpack(reply.names[i].value);
    }
    // libpmix copies them before it returns.
    done(reply.ok ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, found.data(), found.size(), context);
    for (pmix_pdata_t& each : found) PMIx_Value_destruct(&each.value);
  });
}

pmix_status_t on_spawn(const pmix_proc_t* process, const pmix_info_t* info, size_t info_count,
                       const pmix_app_t* apps, size_t app_count, pmix_spawn_cbfunc_t done,
                       void* context) {
  wireup::Spawn request{"", rank_of(*process)};
  for (const pmix_app_t& app : std::span(apps, app_count))
    request.programs.push_back(read_program(app, {info, info_count}));
  return ask(std::move(request), [done, context](const Reply& reply) {
    pmix_proc_t child =
        reply.ok ? process_of(the_inbox->launch_name, {reply.number}) : pmix_proc_t{};
    done(reply.ok ? PMIX_SUCCESS : PMIX_ERR_JOB_FAILED_TO_LAUNCH, child.nspace, context);
  });
}

// libpmix itself removes the files that ranks register, but only if this function exists.
pmix_status_t on_job_control(const pmix_proc_t*, const pmix_proc_t*, size_t, const pmix_info_t*,
                             size_t, pmix_info_cbfunc_t, void*) {
  return PMIX_ERR_NOT_SUPPORTED;
}

// Open MPI sends its warnings and error reports this way, rather than print them.
void on_log(const pmix_proc_t*, const pmix_info_t* info, size_t count, const pmix_info_t* hints,
            size_t hint_count, pmix_op_cbfunc_t done, void* context) {
  const auto file = find_text({hints, hint_count}, "pmix.log.key");
  const auto topic = find_text({hints, hint_count}, "pmix.log.val");
  for (const char* key : {PMIX_LOG_STDERR, PMIX_LOG_STDOUT}) {
    if (const auto text = find_text({info, count}, key))
      report(&WireupHost::show_help,
             HelpMessage{file && topic ? *file + " / " + *topic : "", *text});
  }
  if (const auto help = unpack_help(find_bytes({info, count}, PMIX_LOG_MSG)))
    report(&WireupHost::show_help, *help);
  if (done != nullptr) the_inbox->hand_off.post([done, context] { done(PMIX_SUCCESS, context); });
}

// For MPI sessions. Open MPI needs the members, their endpoints, and a number that no other
// communicator has.
pmix_status_t on_group(pmix_group_operation_t operation, char* group, const pmix_proc_t* processes,
                       size_t count, const pmix_info_t* info, size_t info_count,
                       pmix_info_cbfunc_t done, void* context) {
  const bool is_made = operation == PMIX_GROUP_CONSTRUCT;
  // No other node needs to hear of that, and PMIx 5 would ask twice if it had to wait.
  if (!is_made && find_flag({info, info_count}, PMIX_GROUP_LOCAL_ONLY))
    return PMIX_OPERATION_SUCCEEDED;
  wireup::Enter request{std::string(is_made ? "construct " : "destruct ") + group,
                        members_in(processes, count),
                        std::string(find_bytes({info, info_count}, PMIX_GROUP_ENDPT_DATA))};
  return ask(std::move(request), [=, members = std::vector(processes, processes + count)](
                                     const Reply& reply) mutable {
    if (!reply.ok || !is_made)
      return done(reply.ok ? PMIX_SUCCESS : PMIX_ERR_UNREACH, nullptr, 0, context, nullptr,
                  nullptr);
    auto* results = new InfoList;
    const std::size_t number = UINT32_MAX - reply.number;
    results->add(PMIX_GROUP_CONTEXT_ID, &number, PMIX_SIZE);
    const pmix_data_array_t array{PMIX_PROC, members.size(), members.data()};
    results->add(PMIX_GROUP_MEMBERSHIP, &array, PMIX_DATA_ARRAY);
    const pmix_byte_object_t endpoints{const_cast<char*>(reply.data.data()), reply.data.size()};
    if (endpoints.size > 0) results->add(PMIX_GROUP_ENDPT_DATA, &endpoints, PMIX_BYTE_OBJECT);
    done(
        PMIX_SUCCESS, results->data(), results->size(), context,
        [](void* owned) { delete static_cast<InfoList*>(owned); }, results);
  });
}

}  // namespace

pmix_server_module_t* upcalls_into(Inbox& inbox) {
  // A newer libpmix than ours copies a longer table.
  static struct {
    pmix_server_module_t known;
    void* later[64];
  } table{};
  the_inbox = &inbox;
  pmix_server_module_t& upcalls = table.known;
  upcalls.client_connected = on_connected;
  upcalls.client_finalized = on_finalized;
  upcalls.abort = on_abort;
  upcalls.fence_nb = on_fence;
  upcalls.direct_modex = on_direct_modex;
  upcalls.connect = on_connect;
  upcalls.disconnect = on_disconnect;
  upcalls.publish = on_publish;
  upcalls.unpublish = on_unpublish;
  upcalls.lookup = on_lookup;
  upcalls.spawn = on_spawn;
  upcalls.job_control = on_job_control;
  upcalls.log = on_log;
  upcalls.group = on_group;
  return &upcalls;
}

}  // namespace instep::pmix
