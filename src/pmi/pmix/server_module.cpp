// The module pmix.so: it starts libpmix's server, and registers worlds and ranks with it.
#include <dlfcn.h>
#include <fmt/format.h>
#include <hwloc.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "pmi/pmix/job_info.h"
#include "pmi/pmix/server.h"
#include "pmi/pmix/server_environment.h"
#include "pmi/pmix/upcalls.h"

namespace instep::pmix {
namespace {

std::string trouble(const char* call, pmix_status_t status) {
  if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return {};
  return fmt::format("{} says {}", call, PMIx_Error_string(status));
}

pmix_proc_t process_named(const std::string& name_space, int rank) {
  pmix_proc_t process{};
  name_space.copy(process.nspace, PMIX_MAX_NSLEN);
  process.rank = rank;
  return process;
}

// Left to itself, libpmix would probe
// every bus and device, which takes longer than the rest of the start. Ranks are not given this
// topology: they need the devices, and find them as fast themselves.
bool add_topology(InfoList& info) {
  hwloc_topology_t processors = nullptr;
  if (hwloc_topology_init(&processors) != 0) return false;
  const bool loaded = hwloc_topology_load(processors) == 0;
  char source[] = "hwloc";
  const pmix_topology_t topology{source, processors};
  if (loaded) info.add(PMIX_TOPOLOGY2, &topology, PMIX_TOPO);
  hwloc_topology_destroy(processors);
  return loaded;
}

class LibraryServer final : public Server {
 public:
  explicit LibraryServer(WireupHost& host) : inbox_{host} {}
  ~LibraryServer() override {
    if (running_) PMIx_server_finalize();
  }

  std::string start(const std::string& directory, const std::string& host_name,
                    After after) override {
    // The server believes the user id that a client states, so the namespace is the secret.
    std::uint64_t secret[2];
    if (inbox_.hand_off.descriptor() < 0 || getentropy(secret, sizeof secret) != 0) {
      return std::strerror(errno);
    }
    launch_name_ = fmt::format("instep-{:016x}{:016x}", secret[0], secret[1]);
    inbox_.after = std::move(after);
    directory_ = directory;
    host_name_ = host_name;

    const ServerEnvironment environment;
    InfoList& info = server_info_;
    info.add_text(PMIX_SERVER_TMPDIR, directory);
    info.add_text(PMIX_SYSTEM_TMPDIR, directory);
    info.add_text(PMIX_HOSTNAME, host_name);
    info.add_text(PMIX_SERVER_NSPACE, fmt::format("instep-{}", getpid()));
    info.add_rank(PMIX_SERVER_RANK, 0);
    info.add_flag(PMIX_SERVER_TOOL_SUPPORT, false);
    info.add_flag(PMIX_SERVER_REMOTE_CONNECTIONS, false);
    if (!add_topology(info)) return "hwloc cannot read this node's processors";
    pmix_server_module_t upcalls = upcalls_into(inbox_);
    const pmix_status_t status = PMIx_server_init(&upcalls, info.data(), info.size());
    running_ = status == PMIX_SUCCESS;
    return trouble("PMIx_server_init", status);
  }

  std::string add_world(const World& world, const std::vector<Locality>& localities) override {
    const std::string session = directory_ + "/session";
    const JobPlace place{namespace_of(launch_name_, world.index), host_name_, session,
                         fmt::format("{}/{}", session, world.index)};
    for (const std::string& path : {place.session_directory, place.job_directory}) {
      if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
        return fmt::format("{}: {}", path, std::strerror(errno));
      }
    }
    InfoList info;
    describe_job(info, place, world, localities);
    pmix_proc_t process = process_named(place.name_space, 0);
    std::string failure =
        trouble("PMIx_server_register_nspace",
                PMIx_server_register_nspace(process.nspace, world.size, info.data(), info.size(),
                                            nullptr, nullptr));
    // libpmix counts a collective's members only among the ranks that it knows.
    for (; failure.empty() && static_cast<int>(process.rank) < world.size; ++process.rank) {
      failure = trouble(
          "PMIx_server_register_client",
          PMIx_server_register_client(&process, geteuid(), getegid(), nullptr, nullptr, nullptr));
    }
    return failure;
  }

  std::string add_variables(RankId rank, Environment& variables) override {
    const pmix_proc_t process = process_named(namespace_of(launch_name_, rank.world), rank.rank);
    char** entries = nullptr;
    const pmix_status_t status = PMIx_server_setup_fork(&process, &entries);
    for (char** entry = entries; entry != nullptr && *entry != nullptr; ++entry) {
      const OwnedText owned(*entry);
      const std::string_view text = owned.get();
      const std::size_t equals = text.find('=');
      variables[std::string(text.substr(0, equals))] = text.substr(equals + 1);
    }
    std::free(entries);
    return trouble("PMIx_server_setup_fork", status);
  }

  std::string library_path() const override {
    Dl_info found{};
    return dladdr(reinterpret_cast<void*>(&PMIx_Init), &found) != 0 ? found.dli_fname
                                                                    : "libpmix.so";
  }

  int descriptor() const override { return inbox_.hand_off.descriptor(); }

  void answer_calls() override { inbox_.hand_off.run(); }

 private:
  Inbox inbox_;
  InfoList server_info_;  // libpmix goes on using the topology in it
  std::string launch_name_;
  std::string directory_;
  std::string host_name_;
  bool running_ = false;
};

}  // namespace
}  // namespace instep::pmix

extern "C" __attribute__((visibility("default"))) instep::pmix::Server* instep_make_pmix_server(
    instep::WireupHost& host) {
  return new instep::pmix::LibraryServer(host);
}
