// The options of all topics as one table, from which --help, the manual and the completions are
// made. The rows here are those that no handler of a topic serves.

#include <unordered_map>

#include "mpirun/cli/draft.h"

namespace instep::cli {
namespace {

void refuse_unless_open_mpi5(Draft& draft, const GivenOption& given) {
  if (draft.dialect == Dialect::openmpi5) return;
  const std::string_view advice = given.option->help.substr(0, given.option->help.find(". "));
  throw LocatedError(describe(given) + " is not supported",
                     lower(advice.substr(0, 1)).append(advice.substr(1)));
}

// clang-format off
constexpr Option instep_rows[] = {
  {"--dry-run --do-not-launch -show", "[=json]",
   "Print the command, or the plan, and start nothing",
   nullptr, Scope::launch, Offer::nothing, "json", Arity::attached},
  {"--explain", "", "Show the layout and the reason for each decision"},
  {"--topology", "FILE", "With --dry-run, explain the launch on the node in lstopo's XML file",
   nullptr, Scope::launch, Offer::file},
  {"--report", "FILE", "Write a file for support staff, from which --replay repeats the plan",
   nullptr, Scope::launch, Offer::file},
  {"--replay", "FILE", "Print a report's plan and explanation, on any machine, and start nothing",
   nullptr, Scope::launch, Offer::file},
  {"--doctor", "", "Find out why a launch would fail, or check settings"},
  {"--self-test", "", "Check instep beside the library's launcher on real nodes; it must come first"},
  {"--stacks", "ID", "Show where the ranks of a running job or mpirun are"},
  {"--list-ranks", "ID", "List the host, process id and state of each rank of that job or mpirun"},
  {"--make-prefix", "", "Make a directory of links to an MPI, in which mpirun is instep; it must come first"},
  {"--summarize-record", "", "Summarize the site's record of launches, from the files that follow or standard input"},
  {"--json", "", "Print --stacks or --list-ranks as JSON"},
  {"--route", "ROUTE", "Start the ranks by this route: srun, native, vendor or direct",
   nullptr, Scope::launch, Offer::nothing, "auto srun native vendor direct"},
  {"--queue", "[=no]", "Wait until other launches in the job have freed CPUs",
   nullptr, Scope::launch, Offer::nothing, "yes no", Arity::attached},
  {"--mpi", "PLUGIN", "Use this MPI plugin of Slurm's",
   nullptr, Scope::launch, Offer::nothing, "auto pmix pmi2 none"},
  {"--library", "NAME", "Assume that the program uses this MPI library",
   nullptr, Scope::launch, Offer::nothing, "auto openmpi mpich intel mvapich none"},
  {"--srun-arg", "ARG", "Add ARG to srun's arguments; it may be repeated"},
  {"--help -h", "[TOPIC]", "Print a summary, or the help for a topic, an option or all",
   nullptr, Scope::launch, Offer::nothing,
   "all programs hosts placement environment output ending instep ignored vendor refused",
   Arity::word_if_any},
  {"--version -V -info", "", "Print the versions of the MPI library and of instep"},
};


constexpr Option ignored_rows[] = {
  {"--allow-run-as-root", "", "Root needs no permission"},
  {"--debug", "",
   "With Open MPI 4 and mpirun_rsh, this starts a debugger, so their own launcher runs the command",
   [](Draft& d, Use u) {
     if (d.dialect == Dialect::openmpi4 || d.dialect == Dialect::rsh) d.hand_over(u, any_family);
   }},
  {"--allow-singletons", "", "instep never ends ranks that run as singletons"},
  {"-tree-width -branch-count", "N", "instep starts each node directly"},
  {"-v6 -hybrid-hosts", "", "instep finds the way to each node itself"},
  {"-localhost", "NAME", "The nodes find the way back to this host themselves"},
  {"-enable-x -disable-x", "", "X11 is forwarded if Slurm or ssh is set up for it"},
  {"-rmk", "NAME", "The hosts come from Slurm"},
  {"-ssh -legacy -fastssh", "", "ssh is the default. Under mpirun_rsh, -rsh is ignored too"},
  {"--noprefix --no-app-prefix", "", "No prefix is added unless --prefix asks"},
  {"--tmpdir", "DIR", "Temporary files follow TMPDIR", nullptr, Scope::launch, Offer::directory},
  {"--forward-signals", "LIST", "Signals are always forwarded"},
  {"--debug-daemons --debug-daemons-file --debug-devel --leave-session-attached --novm", "",
   "There are no daemons to debug"},
  {"-demux -topolib", "NAME", "These choose parts of Hydra"},
  {"-profile -enable-hostname-propagation -disable-hostname-propagation", "",
   "These choose how Hydra works inside"},
  {"-pmi-aggregate -pmi-noaggregate -prefork -cleanup -noconf -idb", "",
   "Intel's launcher ignores these too"},
  {"-pmi-connect -use-app-topology", "VALUE", "Intel's launcher ignores these too"},
  {"--do-not-resolve --fwd-mpirun-port --use-regexp --enable-instant-on-support", "",
   "These choose how Open MPI's daemons find each other"},
  {"--hetero-nodes --hetero-apps", "", "Each node's own topology is always used"},
  {"--personality", "NAME", "The dialect follows the program's library"},
  {"--cartofile -cf", "FILE", "Open MPI's launcher does not read it either"},
  {"--disable-recovery -enable-auto-cleanup", "", "A failed rank ends the launch by default"},
  {"--fwd-environment", "[=no]", "Ranks inherit the environment by default",
   nullptr, Scope::launch, Offer::nothing, "", Arity::attached},
  {"--spawn-timeout", "SECONDS", "Use --timeout to limit the whole launch"},
  {"--show-progress --report-child-jobs-separately --no-aggregate-help --parseable --parsable -p",
   "", "These shape the messages of Open MPI's launcher"},
  {"-ordered-output", "", "Lines always arrive whole"},
  {"-silent-abort", "", "An abort is reported in one line"},
  {"--no-vni", "", "Slurm sets up the Slingshot network"},
};

constexpr Option only_in(Families families, std::string_view spellings, std::string_view value,
                         std::string_view help) {
  return {.spellings = spellings, .value = value, .help = help, .families = families};
}

constexpr Option vendor_rows[] = {
  only_in(open_mpi, "--with-ft", "MODE", "Turn on fault tolerance"),
  only_in(open_mpi, "--pset", "NAME", "Name the program's process set"),
  only_in(open_mpi, "--report-uri", "FILE", "Write the launcher's contact address"),
  only_in(open_mpi, "--ompi-server", "URI", "Use this server for published names"),
  only_in(open_mpi, "--gpu-support", "BOOL", "Turn the library's support for GPUs on or off"),
  only_in(any_hydra, "-nameserver", "HOST:PORT", "Use this server for published names"),
  only_in(mpich_hydra, "-pmi-port", "", "Give ranks a port for PMI, not a descriptor to inherit"),
  only_in(mpich_hydra, "-gpu-subdevs-per-proc", "N", "Give each rank N tiles of a GPU"),
  only_in(intel_mpi, "-prot", "", "Print the protocol between each pair of hosts"),
  only_in(open_mpi, "--preload-binary", "", "Copy the program to the nodes"),
  only_in(open_mpi, "--preload-files", "FILES", "Copy these files to the nodes"),
  only_in(open_mpi, "--set-cwd-to-session-dir", "", "Start each rank in its session directory"),
  only_in(open_mpi, "--index-argv-by-rank", "", "Add the rank to the program's own name"),
  only_in(open_mpi, "--xml", "", "Write the output as XML"),
  only_in(open_mpi, "--xml-file", "FILE", "Write the output to FILE as XML"),
  only_in(open_mpi | only(Family::mvapich), "--xterm", "RANKS", "Give these ranks a terminal each"),
  only_in(open_mpi, "--display-topo", "", "Print the nodes' topologies"),
  {.spellings = "--output-proctable", .value = "[=FILE]", .help = "Print the ranks' process ids",
   .arity = Arity::attached, .families = open_mpi},
  only_in(open_mpi, "--report-events", "URI", "Report the launch's events to a tool"),
  only_in(open_mpi, "--launch-agent", "COMMAND", "Start the daemons with COMMAND"),
  only_in(open_mpi, "--app-pmix-prefix", "DIR", "Give the program the PMIx in DIR"),
  only_in(open_mpi, "--dvm", "", "Start, or use, a persistent set of daemons"),
  only_in(open_mpi, "--hnp", "URI", "Use the persistent daemons at URI"),
  only_in(open_mpi, "--max-vm-size", "N", "Use no more than N nodes"),
  only_in(open_mpi, "--max-restarts", "N", "Start a failed rank again, up to N times"),
  only_in(open_mpi, "--stop-on-exec --stop-in-init --stop-in-app", "", "Wait for a debugger"),
  only_in(open_mpi, "--debugger", "COMMAND", "Run the launch under this debugger"),
  only_in(any_family, "-tv", "", "Run the launch under TotalView"),
  only_in(mpich_hydra, "-rankmap", "MAP", "Place the ranks by a PMI process map"),
  only_in(mpich_hydra, "-order-nodes", "ORDER", "Sort the nodes by their cores"),
  only_in(only(Family::mvapich), "-sg", "GROUP", "Run the ranks under this group"),
  only_in(intel_mpi, "-gtool", "SPEC", "Run a tool on some ranks"),
  only_in(intel_mpi, "-gtoolfile", "FILE", "Read -gtool's settings from FILE"),
  only_in(intel_mpi, "-gdb -gdb-ia", "", "Run the ranks under gdb"),
  only_in(intel_mpi, "-gdb-args", "ARGS", "Give gdb these arguments"),
  only_in(intel_mpi, "-gdba -tva", "PID", "Attach gdb, or TotalView, to a launch"),
  only_in(intel_mpi, "-trace -trace-pt2pt -trace-collectives -trace-imbalance -trace_imbalance", "",
          "Trace the ranks"),
  only_in(intel_mpi, "-check_mpi -check-mpi -check -aps -mps", "", "Check or profile the ranks"),
};

constexpr Option refused_rows[] = {
  {"-arch", "NAME", "Ask Slurm for such nodes with --constraint. Open MPI 5 ignores it",
   refuse_unless_open_mpi5},
  {"-soft", "", "Give one count with -n. Open MPI 5 ignores it", refuse_unless_open_mpi5},
  {"-file", "FILE", "Use -configfile or --hostfile. Open MPI 5 ignores it",
   refuse_unless_open_mpi5},
};

constexpr TopicText topic_table[] = {
  {Topic::programs, "programs", "Programs"},
  {Topic::hosts, "hosts", "Hosts"},
  {Topic::placement, "placement", "Placement and binding"},
  {Topic::environment, "environment", "Variables and parameters"},
  {Topic::output, "output", "Input, output and reports"},
  {Topic::ending, "ending", "Time limits and failures"},
  {Topic::instep, "instep", "Options of instep itself"},
  {Topic::ignored, "ignored", "Accepted, with no effect"},
  {Topic::vendor, "vendor", "Passed to the library's own launcher, which then runs the whole command"},
  {Topic::refused, "refused", "Refused"},
};
// clang-format on

std::vector<Option> all_rows() {
  const std::pair<Topic, Rows> groups[] = {
      {Topic::programs, program_rows},        {Topic::hosts, host_rows},
      {Topic::placement, mapping_rows},       {Topic::placement, binding_rows},
      {Topic::environment, environment_rows}, {Topic::output, output_rows},
      {Topic::ending, ending_rows},           {Topic::instep, instep_rows},
      {Topic::ignored, ignored_rows},         {Topic::vendor, vendor_rows},
      {Topic::refused, refused_rows}};
  std::vector<Option> all;
  for (const auto& [topic, rows] : groups) {
    for (const Option& row : rows) all.emplace_back(row).topic = topic;
  }
  return all;
}

std::string_view without_dashes(std::string_view spelling) {
  return spelling.substr(std::min(spelling.find_first_not_of('-'), spelling.size()));
}

}  // namespace

std::span<const Option> options() {
  static const std::vector<Option> table = all_rows();
  return table;
}

std::span<const TopicText> topics() { return topic_table; }

const Option* find_option(std::string_view spelling) {
  static const auto index = [] {
    std::unordered_map<std::string_view, const Option*> rows;
    for (const Option& row : options()) {
      for (const std::string_view name : split(row.spellings, " "))
        rows[without_dashes(name)] = &row;
    }
    return rows;
  }();
  const std::string_view name = without_dashes(spelling);
  auto found = index.find(name);
  if (found == index.end() && name.size() > 1) found = index.find(lower(name));
  return found == index.end() ? nullptr : found->second;
}

}  // namespace instep::cli
