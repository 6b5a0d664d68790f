// All of these run on libpmix's thread. They copy their arguments, and make no call that waits for
// that thread. One that returns PMIX_SUCCESS calls back once; any other does not call back.
#include "wireup/pmix/upcalls.h"

#include <algorithm>

#include "model/text.h"
#include "wireup/pmix/info.h"
#include "wireup/pmix/spawn_request.h"

namespace instep::pmix {
namespace {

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
  std::vector<RankId> members(count);
  std::transform(processes, processes + count, members.begin(), rank_of);
  std::ranges::sort(members);
  return members;
}

std::vector<std::string> key_list(char** keys) {
  std::vector<std::string> list;
  for (; keys != nullptr && *keys != nullptr; ++keys) list.emplace_back(*keys);
  return list;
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
  return ask(wireup::Unpublish{"", rank_of(*process), key_list(keys)},
             with_status(done, context, PMIX_ERR_NOT_FOUND));
}

pmix_status_t on_lookup(const pmix_proc_t*, char** keys, const pmix_info_t* info, size_t count,
                        pmix_lookup_cbfunc_t done, void* context) {
  const Infos infos(info, count);
  const wireup::Lookup request{"", key_list(keys), find_flag(infos, PMIX_WAIT),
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
  return ask(
      wireup::Spawn{"", rank_of(*process), read_programs({apps, app_count}, {info, info_count})},
      [done, context](const Reply& reply) {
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
