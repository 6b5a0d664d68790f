// Swaps this process's variables while libpmix starts.
#include "wireup/pmix/server_environment.h"

#include <dlfcn.h>
#include <pmix.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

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
      std::string_view(library.dli_fname).find("/bundled/") == std::string_view::npos)
    return {};
  return {"PMIX_PKGLIBDIR=" + bundle + "/lib/pmix", "PMIX_PKGDATADIR=" + bundle + "/share/pmix",
          "PMIX_SYSCONFDIR=" + bundle + "/etc"};
}

// libpmix's threads may be reading either array at any time, so each is swapped in whole, and
// neither is ever freed. The original is a copy, since setenv may move the array that it owns.
std::vector<char*>* callers_entries = nullptr;
std::vector<char*>* servers_entries = nullptr;

}  // namespace

ServerEnvironment::ServerEnvironment(const ServerSettings& settings) {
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

ServerEnvironment::~ServerEnvironment() { environ = callers_entries->data(); }

}  // namespace instep::pmix
