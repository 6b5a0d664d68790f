// The module pmix.so: it starts libpmix's server, and registers worlds and ranks with it.
#include <dlfcn.h>
#include <hwloc.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "wireup/pmix/job_info.h"
#include "wireup/pmix/upcalls.h"

namespace instep::pmix {
namespace {

// The user's own settings come first and so win: the ranks will have those too.
constexpr const char* server_defaults[] = {
    // hwloc's plugins load graphics and OpenCL drivers.
    "HWLOC_PLUGINS_PATH=",
    // Without one, libpmix crashes where the user has no entry in the password database.
    "HOME=/",
};

// The alternative needs a munge daemon, and a client that was built without it warns.
constexpr const char* plain_security = "PMIX_MCA_psec=native";

// An enclosing launch's identity, and whatever could open the server beyond loopback.
bool misleads_server(std::string_view entry) {
  return entry.starts_with("PMIX_MCA_ptl") ||
         (entry.starts_with("PMIX_") && !entry.starts_with("PMIX_MCA_") &&
          !entry.starts_with("PMIX_INSTALL_PREFIX="));
}

// A libpmix that is packaged with instep would seek its plugins and messages where it was built.
std::vector<std::string> places_of_bundled_library() {
  Dl_info module;
  if (dladdr(server_defaults, &module) == 0) return {};
  const std::string bundle = std::filesystem::path(module.dli_fname).replace_filename("bundled");
  Dl_info library;
  if (dladdr(reinterpret_cast<void*>(&PMIx_Init), &library) == 0 ||
      !contains(std::string_view(library.dli_fname), "/bundled/"))
    return {};
  return {"PMIX_PKGLIBDIR=" + bundle + "/lib/pmix", "PMIX_PKGDATADIR=" + bundle + "/share/pmix",
          "PMIX_SYSCONFDIR=" + bundle + "/etc"};
}

// libpmix's threads may be reading either array at any time, so each is swapped in whole, and
// neither is ever freed. The original is a copy, since setenv may move the array that it owns.
std::vector<char*>* callers_entries = nullptr;
std::vector<char*>* servers_entries = nullptr;

// While this lives, the process has the environment that libpmix and hwloc should start under.
// They take their settings from nowhere else.
struct ServerEnvironment : boost::noncopyable {
  explicit ServerEnvironment(const ServerSettings& settings) {
    callers_entries = new std::vector<char*>;
    servers_entries = new std::vector<char*>;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
      callers_entries->push_back(*entry);
      if (!misleads_server(*entry)) servers_entries->push_back(*entry);
    }
    for (const char* entry : server_defaults) servers_entries->push_back(const_cast<char*>(entry));
    if (!settings.keeps_security) servers_entries->push_back(const_cast<char*>(plain_security));
    if (settings.packs_as_version_3)
      servers_entries->push_back(const_cast<char*>("PMIX_MCA_bfrops=v3"));
    static auto* const places = new std::vector<std::string>(places_of_bundled_library());
    for (std::string& entry : *places) servers_entries->push_back(entry.data());
    callers_entries->push_back(nullptr);
    servers_entries->push_back(nullptr);
    environ = servers_entries->data();
  }

  ~ServerEnvironment() { environ = callers_entries->data(); }
};

std::string trouble(const char* call, pmix_status_t status) {
  if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return {};
  return fmt::format("{} says {}", call, PMIx_Error_string(status));
}

// Left to itself, libpmix would probe every bus and GPU, which takes longer than the rest of the
// start. Ranks that share the topology need its devices, and then none of them has to look.
bool add_topology(InfoList& info, bool is_shared) {
  hwloc_topology_t node = nullptr;
  if (hwloc_topology_init(&node) != 0) return false;
  // This backend moves the caller to every CPU in turn, to learn what sysfs has already said.
  hwloc_topology_set_components(node, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  if (is_shared) hwloc_topology_set_io_types_filter(node, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  const bool loaded = hwloc_topology_load(node) == 0;
  char source[] = "hwloc";
  const pmix_topology_t topology{source, node};
  if (loaded) info.add(PMIX_TOPOLOGY2, &topology, PMIX_TOPO);
  info.add_flag(PMIX_SERVER_SHARE_TOPOLOGY, is_shared && hwloc_topology_is_thissystem(node) != 0);
  hwloc_topology_destroy(node);
  return loaded;
}

class LibraryServer final : public Server {
 public:
  explicit LibraryServer(WireupHost& host) : inbox_{host} {}
  ~LibraryServer() override {
    if (running_) PMIx_server_finalize();
  }

  std::string start(ServerSettings settings, After after) override {
    if (inbox_.hand_off.descriptor() < 0) return std::strerror(errno);
    settings_ = std::move(settings);
    inbox_.launch_name = settings_.launch_name;
    inbox_.after = std::move(after);

    const ServerEnvironment environment(settings_);
    InfoList& info = server_info_;
    info.add_text(PMIX_SERVER_TMPDIR, settings_.directory);
    info.add_text(PMIX_SYSTEM_TMPDIR, settings_.directory);
    info.add_text(PMIX_HOSTNAME, settings_.node_names[settings_.node]);
    info.add_text(PMIX_SERVER_NSPACE, fmt::format("instep-{}", getpid()));
    info.add_rank(PMIX_SERVER_RANK, settings_.node);
    info.add_flag(PMIX_SERVER_TOOL_SUPPORT, false);
    info.add_flag(PMIX_SERVER_REMOTE_CONNECTIONS, false);
    if (!add_topology(info, settings_.shares_topology))
      return "hwloc cannot read this node's processors";
    const pmix_status_t status = PMIx_server_init(upcalls_into(inbox_), info.data(), info.size());
    running_ = status == PMIX_SUCCESS;
    return trouble("PMIx_server_init", status);
  }

  std::string add_world(const LocalWorld& local) override {
    const int world = local.world.index;
    for (const std::string& path :
         {session_directory(settings_), job_directory(settings_, world)}) {
      if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
        return fmt::format("{}: {}", path, std::strerror(errno));
      }
    }
    InfoList info;
    describe_job(info, settings_, local);
    pmix_proc_t process = process_of(settings_.launch_name, {world});
    std::string failure =
        trouble("PMIx_server_register_nspace",
                PMIx_server_register_nspace(process.nspace, static_cast<int>(local.ranks.size()),
                                            info.data(), info.size(), nullptr, nullptr));
    // libpmix counts a collective's members only among the ranks that it knows.
    for (std::size_t i = 0; failure.empty() && i < local.ranks.size(); ++i) {
      process.rank = local.ranks[i];
      failure = trouble(
          "PMIx_server_register_client",
          PMIx_server_register_client(&process, geteuid(), getegid(), nullptr, nullptr, nullptr));
    }
    return failure;
  }

  std::string add_variables(RankId rank, Environment& variables) override {
    const pmix_proc_t process = process_of(settings_.launch_name, rank);
    char** entries = nullptr;
    const pmix_status_t status = PMIx_server_setup_fork(&process, &entries);
    for (char** entry = entries; entry != nullptr && *entry != nullptr; ++entry) {
      const OwnedText owned(*entry);
      const std::string_view text = owned.get();
      const std::size_t equals = text.find('=');
      variables[std::string(text.substr(0, equals))] = text.substr(equals + 1);
    }
    std::free(entries);
    // A later client then speaks version 3 too.
    for (const char* name : {"PMIX_SERVER_URI4", "PMIX_SERVER_URI41"}) {
      if (settings_.packs_as_version_3) variables.erase(name);
    }
    return trouble("PMIx_server_setup_fork", status);
  }

  // libpmix answers on its own thread, once the rank has committed its data.
  void serve(RankId rank, OnReply reply) override {
    struct Request {
      HandOff& hand_off;
      OnReply reply;
    };
    const auto done = [](pmix_status_t status, char* data, std::size_t size, void* context) {
      const std::unique_ptr<Request> request(static_cast<Request*>(context));
      request->hand_off.post(
          [reply = request->reply,
           answer = wireup::Reply{.ok = status == PMIX_SUCCESS,
                                  .data = data != nullptr ? std::string(data, size) : ""}] {
            reply(answer);
          });
    };
    const pmix_proc_t process = process_of(settings_.launch_name, rank);
    auto* request = new Request{inbox_.hand_off, std::move(reply)};
    const pmix_status_t status = PMIx_server_dmodex_request(&process, done, request);
    if (status != PMIX_SUCCESS) done(status, nullptr, 0, request);
  }

  std::string library_path() const override {
    Dl_info found{};
    return dladdr(reinterpret_cast<void*>(&PMIx_Init), &found) != 0 ? found.dli_fname
                                                                    : "libpmix.so";
  }

  int descriptor() const override { return inbox_.hand_off.descriptor(); }

  void answer_calls() override { inbox_.hand_off.run(); }
  bool has_new_clients() override { return std::exchange(inbox_.has_new_clients, false); }

 private:
  Inbox inbox_;
  InfoList server_info_;  // libpmix goes on using the topology in it
  ServerSettings settings_;
  bool running_ = false;
};

}  // namespace

}  // namespace instep::pmix

extern "C" __attribute__((visibility("default"))) instep::pmix::Server* instep_make_pmix_server(
    instep::WireupHost& host) {
  return new instep::pmix::LibraryServer(host);
}
