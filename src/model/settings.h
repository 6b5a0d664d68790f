#pragma once

#include "model/binding.h"
#include "model/environment.h"
#include "model/library.h"

namespace instep {

enum class Route { srun, native, vendor, direct };

constexpr std::string_view name_of(Route route) {
  constexpr std::string_view names[] = {"srun", "native", "vendor", "direct"};
  return names[static_cast<int>(route)];
}

// What happens with more ranks than CPUs when the command line does not say.
enum class Oversubscription {
  by_dialect,  // refuse in a job under the Open MPI dialect; warn and run elsewhere
  allow,
  warn,
  refuse,
};

// A value and where it came from: "default", "--route", "INSTEP_ROUTE" or "/etc/instep.conf:3".
template <typename Value>
struct Setting {
  Value value{};
  std::string origin = "default";

  bool is_default() const { return origin == "default"; }
};

// instep's own choices, from the command line, INSTEP_*, the user's file and the site's file.
struct Settings {
  Setting<std::optional<Route>> route;
  Setting<std::optional<Family>> library;
  Setting<std::string> plugin;                        // srun's --mpi for any library; empty: choose
  std::map<Family, Setting<std::string>> plugin_for;  // the same for one library
  Setting<std::optional<Binding>> default_binding;    // for a launch that chooses no CPUs itself
  std::vector<Setting<std::string>> srun_arguments;
  std::vector<ExtraRule> environment_rules;  // a later rule wins
  Setting<Oversubscription> oversubscription;
  Setting<int> native_max_nodes{200};         // past which the srun route is preferred; 0: never
  Setting<bool> in_place;                     // a launch on this node of a job starts no step
  Setting<int> grace_seconds{10};             // between a signal that ends the launch and SIGKILL
  Setting<std::optional<int>> stall_seconds;  // the longest that all ranks may go without output
  Setting<std::optional<int>> hang_check_seconds;  // the silence after which the stacks are judged
  Setting<bool> hang_ends_launch;
  Setting<bool> torch_variables;
  Setting<bool> stacks_at_time_limit{true};
  Setting<bool> crash_frames;
  Setting<bool> skip_probes{true};
  bool is_observing = false;  // no probe may start a step
  Setting<bool> syslog;
  Setting<std::string> record_directory;
  Setting<bool> observes;  // mpirun is the library's launcher, and instep only records
  std::vector<std::string> launches_for;  // whatever `observes` says: "user:ada", "partition:debug"
  Setting<bool> queue;  // when the job's CPUs are taken by other launches, wait for them
  std::map<std::string, Setting<bool>, std::less<>> workarounds;  // by name; absent: on
  std::vector<std::string> warnings;                              // lines that were passed over
  std::map<std::string, Setting<std::string>> given;              // the text that won for each key
  std::string site_file;
  std::string site_trouble;  // why that file cannot be read, though it exists

  // Where such a value cannot serve, a launch goes on without it.
  template <typename Value>
  bool is_sites(const Setting<Value>& setting) const {
    return setting.origin.starts_with(site_file + ":");
  }
};

}  // namespace instep
