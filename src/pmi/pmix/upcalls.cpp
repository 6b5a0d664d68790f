#include "pmi/pmix/upcalls.h"

#include "model/text.h"
#include "pmi/pmix/spawn_request.h"

// All of these run on libpmix's thread. They copy their arguments, and make no call that waits for
// that thread. One that returns PMIX_SUCCESS calls back once; any other does not call back.
namespace instep::pmix {
namespace {

Inbox* the_inbox = nullptr;

RankId rank_of(const pmix_proc_t& process) {
  const std::string_view name = process.nspace;
  const auto number = to_integer(name.substr(name.rfind('@') + 1));
  return {static_cast<int>(number.value_or(1)) - 1, static_cast<int>(process.rank)};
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

pmix_status_t on_connected(const pmix_proc_t* process, void*, pmix_op_cbfunc_t, void*) {
  return report(&WireupHost::initialized, rank_of(*process));
}

pmix_status_t on_finalized(const pmix_proc_t* process, void*, pmix_op_cbfunc_t, void*) {
  return report(&WireupHost::finalized, rank_of(*process));
}

pmix_status_t on_abort(const pmix_proc_t* process, void*, int status, const char*, pmix_proc_t*,
                       size_t, pmix_op_cbfunc_t, void*) {
  return report(&WireupHost::aborted, rank_of(*process), status);
}

// Every rank is on this node, so what libpmix has gathered here is all there is.
pmix_status_t on_fence(const pmix_proc_t*, size_t, const pmix_info_t*, size_t, char* data,
                       size_t size, pmix_modex_cbfunc_t done, void* context) {
  auto* copy = new std::string(data != nullptr ? std::string(data, size) : std::string());
  done(
      PMIX_SUCCESS, copy->data(), copy->size(), context,
      [](void* owned) { delete static_cast<std::string*>(owned); }, copy);
  return PMIX_SUCCESS;
}

pmix_status_t on_connect_or_disconnect(const pmix_proc_t*, size_t, const pmix_info_t*, size_t,
                                       pmix_op_cbfunc_t done, void* context) {
  the_inbox->hand_off.post([done, context] { done(PMIX_SUCCESS, context); });
  return PMIX_SUCCESS;
}

pmix_status_t on_publish(const pmix_proc_t* process, const pmix_info_t* info, size_t count,
                         pmix_op_cbfunc_t done, void* context) {
  const Infos infos(info, count);
  const bool read_once = find_integer(infos, PMIX_PERSISTENCE) == PMIX_PERSIST_FIRST_READ;
  std::vector<NameService::Entry> entries;
  for (const pmix_info_t& item : infos) {
    if (std::string_view(item.key).starts_with("pmix.")) continue;  // a directive, not data
    entries.push_back({item.key, copy_of(item.value), *process, read_once});
  }
  the_inbox->hand_off.post([entries = std::move(entries), done, context] {
    done(the_inbox->names.publish(entries) ? PMIX_SUCCESS : PMIX_ERR_DUPLICATE_KEY, context);
  });
  return PMIX_SUCCESS;
}

pmix_status_t on_unpublish(const pmix_proc_t* process, char** keys, const pmix_info_t*, size_t,
                           pmix_op_cbfunc_t done, void* context) {
  the_inbox->hand_off.post([owner = *process, list = key_list(keys), done, context] {
    const bool removed = the_inbox->names.unpublish(owner, list);
    done(removed || list.empty() ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, context);
  });
  return PMIX_SUCCESS;
}

void answer_lookup(const std::vector<NameService::Entry>& found, pmix_lookup_cbfunc_t done,
                   void* context) {
  std::vector<pmix_pdata_t> data(found.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    data[i].proc = found[i].owner;
    found[i].key.copy(data[i].key, PMIX_MAX_KEYLEN);
    data[i].value = *found[i].value;  // lent: libpmix copies it before it returns
  }
  done(found.empty() ? PMIX_ERR_NOT_FOUND : PMIX_SUCCESS, data.data(), data.size(), context);
}

pmix_status_t on_lookup(const pmix_proc_t*, char** keys, const pmix_info_t* info, size_t count,
                        pmix_lookup_cbfunc_t done, void* context) {
  const Infos infos(info, count);
  NameService::Lookup request{
      key_list(keys), find_flag(infos, PMIX_WAIT),
      [done, context](const auto& found) { answer_lookup(found, done, context); }};
  const int seconds = find_integer(infos, PMIX_TIMEOUT).value_or(0);
  the_inbox->hand_off.post([request = std::move(request), seconds] {
    const int ticket = ++the_inbox->last_ticket;
    if (the_inbox->names.look_up(ticket, request) || seconds <= 0) return;
    the_inbox->after(seconds, [ticket] { the_inbox->names.expire(ticket); });
  });
  return PMIX_SUCCESS;
}

pmix_status_t on_spawn(const pmix_proc_t* process, const pmix_info_t* info, size_t info_count,
                       const pmix_app_t* apps, size_t app_count, pmix_spawn_cbfunc_t done,
                       void* context) {
  the_inbox->hand_off.post([programs = read_programs({apps, app_count}, {info, info_count}),
                            parent = *process, done, context] {
    const int world = the_inbox->host.spawn(rank_of(parent), programs);
    const std::string name = parent.nspace;
    pmix_nspace_t child{};
    if (world >= 0)
      namespace_of(name.substr(0, name.rfind('@')), world).copy(child, PMIX_MAX_NSLEN);
    done(world < 0 ? PMIX_ERR_JOB_FAILED_TO_LAUNCH : PMIX_SUCCESS, child, context);
  });
  return PMIX_SUCCESS;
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
  const pmix_value_t* packed = find({info, count}, PMIX_LOG_MSG);
  if (packed != nullptr && packed->type == PMIX_BYTE_OBJECT) {
    if (const auto help = unpack_help({packed->data.bo.bytes, packed->data.bo.size}))
      report(&WireupHost::show_help, *help);
  }
  if (done != nullptr) the_inbox->hand_off.post([done, context] { done(PMIX_SUCCESS, context); });
}

// Open MPI 5 needs a number that no other communicator has, for MPI_Comm_create_from_group.
pmix_status_t on_group(pmix_group_operation_t operation, char*, const pmix_proc_t*, size_t,
                       const pmix_info_t* info, size_t count, pmix_info_cbfunc_t done,
                       void* context) {
  const bool numbered =
      operation == PMIX_GROUP_CONSTRUCT && find_flag({info, count}, PMIX_GROUP_ASSIGN_CONTEXT_ID);
  the_inbox->hand_off.post([numbered, done, context] {
    if (!numbered) return done(PMIX_SUCCESS, nullptr, 0, context, nullptr, nullptr);
    const std::size_t number = UINT32_MAX - ++the_inbox->last_ticket;
    auto* results = new InfoList;
    results->add(PMIX_GROUP_CONTEXT_ID, &number, PMIX_SIZE);
    done(
        PMIX_SUCCESS, results->data(), results->size(), context,
        [](void* owned) { delete static_cast<InfoList*>(owned); }, results);
  });
  return PMIX_SUCCESS;
}

}  // namespace

pmix_server_module_t upcalls_into(Inbox& inbox) {
  the_inbox = &inbox;
  pmix_server_module_t upcalls{};
  upcalls.client_connected = on_connected;
  upcalls.client_finalized = on_finalized;
  upcalls.abort = on_abort;
  upcalls.fence_nb = on_fence;
  upcalls.connect = on_connect_or_disconnect;
  upcalls.disconnect = on_connect_or_disconnect;
  upcalls.publish = on_publish;
  upcalls.unpublish = on_unpublish;
  upcalls.lookup = on_lookup;
  upcalls.spawn = on_spawn;
  upcalls.job_control = on_job_control;
  upcalls.log = on_log;
  upcalls.group = on_group;
  return upcalls;
}

std::string namespace_of(const std::string& launch_name, int world) {
  return launch_name + "@" + std::to_string(world + 1);
}

}  // namespace instep::pmix
