#include <iterator>
#include <unordered_set>

#include "mpirun/cli/draft.h"
#include "mpirun/cli/text_file.h"

namespace instep::cli {
namespace {

// A variable's hosts count only when the command line names none.
bool yields_to_typed_hosts(const Draft& draft) {
  const auto has_hosts = [](const ProgramDraft& program) {
    return !program.listed_hosts.empty() || program.host_file;
  };
  return draft.source > Source::parameter &&
         (has_hosts(draft.common) || std::ranges::all_of(draft.programs, has_hosts));
}

void load_host_file(Draft& draft, const std::string& path, bool fixes_placement) {
  const auto& earlier = draft.scope->host_file;
  const bool is_repeat = earlier && earlier->path == path;
  if (yields_to_typed_hosts(draft) || !draft.claim("the host file", is_repeat) || is_repeat) return;
  // Open MPI passes over a default file that is missing.
  const std::string text = path == "HYDRA_USE_LOCALHOST" ? "localhost"
                           : draft.source == Source::implied
                               ? draft.read(path).value_or("")
                               : read_required(draft.read, path, "host file");
  std::vector<HostEntry> mentions;
  try {
    mentions = parse_host_file(path, text, draft.dialect, draft.budget);
  } catch (const BindingOfHost& binding) {
    draft.hand_over({.spelling = binding.what()}, any_hydra);
  }
  if (!mentions.empty()) {
    draft.scope->host_file = HostFile{path, std::move(mentions), fixes_placement};
  } else if (draft.source <= Source::parameter) {
    const std::string fault = fmt::format("the host file {} names no host", shown(path));
    if (draft.dialect != Dialect::hydra) throw LocatedError(fault);
    draft.request.warnings.push_back(fault + ", so it has no effect");
  }
}

HostRule rule_for(const Draft& draft, const HostFile* file) {
  if (draft.sequential) return HostRule::sequential;
  if (is_open_mpi(draft.dialect)) return file ? HostRule::open_mpi_file : HostRule::open_mpi_list;
  const bool is_set = draft.dialect == Dialect::intel && !(file && file->fixes_placement);
  return is_set ? HostRule::as_set : HostRule::in_order;
}

using HostKeys = std::unordered_set<std::string>;

// Empty if the file has relative hosts, which could be any.
HostKeys hosts_named_in(const std::optional<HostFile>& file) {
  HostKeys keys;
  if (!file) return keys;
  for (const HostEntry& entry : file->mentions) {
    if (entry.kind != HostEntry::Kind::named) return {};
    keys.insert(host_key(entry));
  }
  return keys;
}

// Beside a host file, a list picks some of the file's hosts.
HostList hosts_of(const Draft& draft, ProgramDraft& program, const HostKeys& in_file) {
  if (program.listed_hosts.empty()) {
    if (!program.host_file) return {};
    return settle_hosts(std::move(program.host_file->mentions),
                        rule_for(draft, &*program.host_file));
  }
  for (const HostEntry& entry : program.listed_hosts) {
    if (entry.kind != HostEntry::Kind::named || in_file.empty()) continue;
    if (in_file.contains(host_key(entry))) continue;
    const HostFile& file = program.host_file ? *program.host_file : *draft.common.host_file;
    throw Error(fmt::format("{}: {} is not in the host file {}", entry.origin, shown(entry.name),
                            shown(file.path)),
                "beside a host file, a host list picks some of its hosts; drop one of the two");
  }
  return settle_hosts(std::move(program.listed_hosts), rule_for(draft, nullptr));
}

void add_launch_hosts(Draft& draft, Use given) {
  if (yields_to_typed_hosts(draft)) return;
  const std::string origin = given.origin.empty() ? given.spelling : given.origin;
  auto mentions = parse_host_list(given.values[0], origin, draft.dialect, draft.budget);
  std::move(mentions.begin(), mentions.end(), std::back_inserter(draft.scope->listed_hosts));
}

void add_program_hosts(Draft& draft, Use given) {
  if (draft.dialect == Dialect::hydra) draft.widen_if_leading();
  add_launch_hosts(draft, given);
}

void read_rank_file(Draft& draft, Use given) {
  const std::string& path = given.values[0];
  const bool is_repeat = draft.rank_file && draft.rank_file->path == path;
  if (!draft.claim("the rank file", is_repeat) || is_repeat) return;
  draft.rank_file =
      parse_rank_file(path, read_required(draft.read, path, "rank file"), draft.budget);
}

// clang-format off
constexpr Option host_table[] = {
  {"-launcher-exec -bootstrap-exec -r --rsh", "COMMAND", "Without Slurm, reach other hosts with this in place of ssh",
   [](Draft& d, Use u) { d.settle("the remote shell", d.remote_shell, u.values[0]); }},
  {"-bootstrap-exec-args", "ARGS", "Give that remote shell these options",
   [](Draft& d, Use u) { d.settle("the shell's options", d.remote_shell_arguments, u.values[0]); }},
  {"-launcher -bootstrap", "NAME",
   "Without Slurm, reach other hosts by ssh or rsh; the library's launcher handles other ways",
   [](Draft& d, Use u) { d.settle("the way to other hosts", d.launcher_kind, u.values[0]); }},
  {"--host -H", "HOSTS", "Run the program on these hosts: a,b:4,n[1-3]",
   add_program_hosts, Scope::program, Offer::host},
  {"-hosts -hostlist -machines -machinelist -hosts-group", "HOSTS",
   "Run on these hosts", add_launch_hosts, Scope::leading, Offer::host},
  {"--hostfile -f", "FILE", "Run on the hosts in FILE",
   [](Draft& d, Use u) { load_host_file(d, u.values[0], false); }, Scope::leading, Offer::file},
  {"--machinefile", "FILE", "The same as --hostfile, but under Intel MPI each line places ranks",
   [](Draft& d, Use u) { load_host_file(d, u.values[0], true); }, Scope::leading, Offer::file},
  {"-machine", "HOSTS", "The same as -hosts, but under Intel MPI the same as --machinefile",
   [](Draft& d, Use u) {
     d.act_as(d.dialect == Dialect::intel ? "--machinefile" : "-hosts", u.values);
   }, Scope::leading, Offer::host},
  {"--default-hostfile", "FILE", "Run on the hosts in FILE if no others are named",
   [](Draft& d, Use u) {
     d.parameters.push_back({nullptr, "orte_default_hostfile", u.values, u.origin});
   }, Scope::launch, Offer::file},
  {"--rankfile -rf", "FILE", "Take each rank's host and cores from FILE",
   read_rank_file, Scope::launch, Offer::file},
  {"--nolocal -skip-launch-node", "", "Start no rank on this host",
   [](Draft& d, Use) { d.request.mapping.skip_launch_node = true; }},
};
// clang-format on

}  // namespace

constinit const Rows host_rows = host_table;

void finish_remote_shell(Draft& draft) {
  const std::string& kind = draft.launcher_kind;
  if (!kind.empty() && !is_among(kind, "ssh rsh"))
    draft.request.for_launcher.reason_for_remote_hosts =
        "only the library's own launcher can reach other hosts by " + quote(kind);
  // Open MPI takes several, as in "ssh : rsh", and tries the first.
  const std::string shell = draft.remote_shell.substr(0, draft.remote_shell.find(':'));
  const std::string command = !trim(shell).empty() ? shell : kind == "rsh" ? kind : "ssh";
  append(draft.request.remote_shell, split(command + " " + draft.remote_shell_arguments, " \t"));
}

void finish_hosts(Draft& draft) {
  Request& request = draft.request;
  const HostKeys in_common_file = hosts_named_in(draft.common.host_file);
  bool has_hosts = false;
  for (std::size_t at = 0; at < draft.programs.size(); ++at) {
    ProgramDraft& program = draft.programs[at];
    request.segments[at].hosts = program.host_file
                                     ? hosts_of(draft, program, hosts_named_in(program.host_file))
                                     : hosts_of(draft, program, in_common_file);
    has_hosts |= !request.segments[at].hosts.entries.empty();
  }
  request.hosts = hosts_of(draft, draft.common, in_common_file);
  if (request.segments.size() == 1 && has_hosts) {
    request.hosts = std::exchange(request.segments[0].hosts, {});
  }
  if (draft.rank_file) {
    place_by_rank_file(std::move(*draft.rank_file), request);
  } else if (draft.sequential && !has_hosts && request.hosts.entries.empty()) {
    throw Error("the sequential mapper has no host file",
                "add --hostfile FILE, with one line for each rank");
  }
}

}  // namespace instep::cli
