// Every option of every dialect. --help, the manual and the completions are made from these rows.

#include <algorithm>
#include <array>
#include <utility>

#include "model/family_traits.h"
#include "mpirun/cli/handlers.h"
#include "mpirun/cli/option.h"
#include "mpirun/cli/values.h"

namespace instep::cli {
namespace {

using Use = const GivenOption&;

constexpr Scope launch = Scope::launch;
constexpr Scope program = Scope::program;
constexpr Scope leading = Scope::leading;

// clang-format off
constexpr Option program_rows[] = {
  {"-n -np -c", "N", "Start N ranks of the program; 0 or none: one for each slot",
   set_count, program},
  {"--app", "FILE", "Read the programs from FILE, one on each line",
   nullptr, launch, Offer::file},
  {"-configfile", "FILE", "The same as --app, but quotes keep words together",
   nullptr, launch, Offer::file},
  {"-config", "FILE", "The same, with mpirun_rsh's lines: -n N : PROGRAM",
   nullptr, launch, Offer::file},
  {"--wdir -wd", "DIR", "Start the program in DIR", set_directory, program, Offer::directory},
  {"-gwdir", "DIR", "Start every program in DIR", set_directory, launch, Offer::directory},
  {"--path", "DIRS", "Look for the program in DIRS before PATH",
   add_search_path, program, Offer::directory},
  {"-gpath", "DIRS", "Look for every program in DIRS before PATH",
   add_search_path, launch, Offer::directory},
  {"--prefix", "DIR", "Put DIR/bin and DIR/lib first on PATH and LD_LIBRARY_PATH",
   set_prefix, leading, Offer::directory},
  {"-umask", "MASK", "Give the program this octal umask", set_umask, program},
  {"-usize", "N", "Set MPI_UNIVERSE_SIZE; SYSTEM and INFINITE leave it at the job's slots",
   set_universe_size, launch, Offer::nothing, "SYSTEM INFINITE"},
};

constexpr Option host_rows[] = {
  {"--host -H", "HOSTS", "Run the program on these hosts: a,b:4,n[1-3]",
   add_program_hosts, program, Offer::host},
  {"-hosts -hostlist -machines -machinelist -hosts-group", "HOSTS",
   "Run on these hosts", add_launch_hosts, leading, Offer::host},
  {"--hostfile -f", "FILE", "Run on the hosts in FILE", read_host_file, leading, Offer::file},
  {"--machinefile", "FILE", "The same as --hostfile, but under Intel MPI each line places ranks",
   read_machine_file, leading, Offer::file},
  {"-machine", "HOSTS", "The same as -hosts, but under Intel MPI the same as --machinefile",
   read_machine, leading, Offer::host},
  {"--default-hostfile", "FILE", "Run on the hosts in FILE if no others are named",
   read_default_host_file, launch, Offer::file},
  {"--rankfile -rf", "FILE", "Take each rank's host and cores from FILE",
   read_rank_file, launch, Offer::file},
  {"--nolocal -skip-launch-node", "", "Start no rank on this host", skip_launch_node},
};

constexpr Option placement_rows[] = {
  {"-N", "N", "Start N ranks on each node; under MPICH and with no -n, N ranks in all",
   set_capital_n},
  {"--npernode", "N", "Start N ranks on each node", set_per_node},
  {"--pernode", "", "Start one rank on each node", set_per_node},
  {"-ppn -perhost -grr", "N", "Put N ranks on each node in turn", set_per_node_wrapping},
  {"-rr", "", "Put one rank on each node in turn", set_per_node_wrapping},
  {"--npersocket", "N", "Start N ranks on each socket", set_per_socket},
  {"--map-by --mapby", "POLICY", "Spread the ranks: node, socket:PE=4, ppr:2:numa",
   map_by, launch, Offer::nothing,
   "slot node hwthread core l1cache l2cache l3cache numa socket package board seq ppr rankfile"},
  {"--ppr", "N:PART", "The same as --map-by ppr:N:PART", map_by_pattern},
  {"--bynode", "", "The same as --map-by node", [](Draft& d, Use) { map_by_policy(d, "node"); }},
  {"--byslot", "", "The same as --map-by slot", [](Draft& d, Use) { map_by_policy(d, "slot"); }},
  {"--bycore", "", "The same as --map-by core", [](Draft& d, Use) { map_by_policy(d, "core"); }},
  {"--bysocket", "", "The same as --map-by socket",
   [](Draft& d, Use) { map_by_policy(d, "socket"); }},
  {"--rank-by --rankby", "POLICY", "Number the mapped ranks by slot, by node or by a part of the node",
   rank_by, launch, Offer::nothing,
   "slot node fill hwthread core l1cache l2cache l3cache numa socket package"},
  {"--bind-to --bindto", "POLICY", "Bind each rank: none, core, core:4, numa, socket",
   bind_to, launch, Offer::nothing,
   "none hwthread core l1cache l2cache l3cache numa socket package board rr"},
  {"--bind-to-core", "", "The same as --bind-to core",
   [](Draft& d, Use) { bind_to_policy(d, "core"); }},
  {"--bind-to-socket", "", "The same as --bind-to socket",
   [](Draft& d, Use) { bind_to_policy(d, "socket"); }},
  {"--bind-to-none", "", "The same as --bind-to none",
   [](Draft& d, Use) { bind_to_policy(d, "none"); }},
  {"-binding", "POLICY", "The same as --bind-to, or Intel's pin=;domain=;map=;cell=;order=",
   bind_by_fields, launch, Offer::nothing, "none hwthread core numa socket rr"},
  {"--cpu-bind", "POLICY", "The same as --bind-to, or depth, a number of CPUs, or list:0-3:4-7",
   bind_by_cpu_bind, launch, Offer::nothing, "none depth thread core numa socket"},
  {"--cpus-per-proc --cpus-per-rank --depth", "N", "Give each rank N CPUs", set_cpus_per_rank},
  {"-d", "[N]", "With a number, the same as --cpus-per-proc; without, it has no effect",
   set_cpus_per_rank, launch, Offer::nothing, "", Arity::number_if_any},
  {"--cpu-set --cpu-list", "LIST", "Use only these CPUs of each node, by logical number: 0-3,8",
   set_cpu_list},
  {"--use-hwthread-cpus", "", "Count hardware threads as CPUs", count_hardware_threads},
  {"-membind", "POLICY", "Place memory: firsttouch, bind[:NODES] or interleave[:NODES]",
   bind_memory, launch, Offer::nothing, "none firsttouch bind interleave"},
  {"--gpus-per-rank", "N", "Give each rank its N nearest GPUs, and place it next to them",
   set_gpus_per_rank},
  {"-gpus-per-proc -g", "N", "Give each rank the next N of its node's GPUs, near or not",
   set_gpus_in_order},
  {"--oversubscribe", "", "Allow more ranks than CPUs", allow_oversubscription},
  {"--nooversubscribe", "", "Refuse more ranks than CPUs", forbid_oversubscription},
};

constexpr Option environment_rows[] = {
  {"-x", "NAME[=VALUE]", "Set a variable, or pass it on; NAME may end in *",
   export_variable, program, Offer::variable},
  {"-env", "NAME VALUE", "Set a variable for the program; NAME=VALUE is one word",
   set_variable, program, Offer::variable, "", Arity::pair_or_assignment},
  {"-genv", "NAME VALUE", "Set a variable for every program",
   set_variable, launch, Offer::variable, "", Arity::pair_or_assignment},
  {"--prepend-env", "NAME[C] VALUE", "Put VALUE, and the character C, before a variable's value",
   prepend_to_variable, leading, Offer::variable, "", Arity::two},
  {"--append-env", "NAME[C] VALUE", "Put C and VALUE after a variable's value",
   append_to_variable, leading, Offer::variable, "", Arity::two},
  {"--unset-env", "NAME", "Keep a variable from the program; NAME may end in *",
   withhold_variable, leading, Offer::variable},
  {"--mca --omca", "KEY VALUE", "Set Open MPI's parameter OMPI_MCA_KEY",
   set_parameter, leading, Offer::nothing, "", Arity::two},
  {"--gmca --gomca", "KEY VALUE", "Set OMPI_MCA_KEY for every program",
   set_parameter, launch, Offer::nothing, "", Arity::two},
  {"--pmixmca --gpmixmca", "KEY VALUE", "Set PMIX_MCA_KEY",
   set_pmix_parameter, launch, Offer::nothing, "", Arity::two},
  {"--prtemca", "KEY VALUE", "Set PRTE_MCA_KEY",
   set_prte_parameter, launch, Offer::nothing, "", Arity::two},
  {"--tune -am --amca", "FILES", "Read -x and --mca settings; under Intel MPI, name a tuning file",
   add_tune_files, launch, Offer::file},
  {"-envall", "", "Let the program inherit every variable, which is the default",
   inherit_all, program},
  {"-genvall -export -export-all", "", "Let every program inherit every variable", inherit_all},
  {"-envlist", "NAMES", "Let the program inherit only these variables",
   inherit_only, program, Offer::variable},
  {"-genvlist", "NAMES", "Let every program inherit only these variables",
   inherit_only, launch, Offer::variable},
  {"-envexcl", "NAMES", "Keep these variables from the program",
   inherit_all_but, program, Offer::variable},
  {"-genvexcl", "NAMES", "Keep these variables from every program",
   inherit_all_but, launch, Offer::variable},
  {"-envnone", "", "Let the program inherit no variable", inherit_none, program},
  {"-genvnone", "", "Let no program inherit a variable", inherit_none},
  {"-iface", "NAME", "Tell the library to use this network interface for TCP", set_interface},
  {"--initial-errhandler", "NAME", "Set Open MPI's initial error handler",
   [](Draft& d, Use u) { set_named_parameter(d, "mpi_initial_errhandler", u.values[0]); },
   launch, Offer::nothing, "mpi_errors_are_fatal mpi_errors_abort mpi_errors_return"},
  {"--stream-buffering", "MODE", "Set Open MPI's buffering of output: 0 none, 1 lines, 2 full",
   [](Draft& d, Use u) { set_named_parameter(d, "ompi_stream_buffering", u.values[0]); },
   launch, Offer::nothing, "0 1 2"},
  {"--display-comm --display-comm-finalize", "", "Have Open MPI print its transports",
   display_transports},
  {"-ilp64", "", "Preload Intel MPI's library for 8-byte integers", preload_ilp64},
  {"--memory-alloc-kinds", "KINDS", "Ask the library for these kinds of memory",
   [](Draft& d, Use u) {
     set_named_parameter(d, "mpi_memory_alloc_kinds", u.values[0]);
     d.hand_to_vendor(u, mpich_hydra, !is_open_mpi(d.library.family));
   }},
};

constexpr Option output_rows[] = {
  {"--stdin", "RANKS", "Give standard input to these ranks, all or none; the default is 0",
   set_input_ranks, launch, Offer::nothing, "all none 0"},
  {"-s", "[RANKS]", "With ranks, the same as --stdin; without, the same as --preload-binary",
   set_input_ranks, launch, Offer::nothing, "", Arity::ranks_if_any},
  {"--tag-output", "", "Start each line with [1,RANK]<stdout>:", tag_output},
  {"--timestamp-output -prepend-timestamp", "", "Start each line with the time", timestamp_output},
  {"-l -prepend-rank", "", "Start each line with [RANK]",
   [](Draft& d, Use) { set_prefix_pattern(d, "[%r] "); }},
  {"-prepend-pattern", "PATTERN", "Start each line with PATTERN: %r is the rank, %h the host",
   [](Draft& d, Use u) { set_prefix_pattern(d, u.values[0]); }},
  {"--merge-stderr-to-stdout", "", "Send the ranks' errors to standard output", merge_streams},
  {"--output-filename", "NAME", "Copy each rank's output to files under NAME; NAME:nocopy moves it",
   set_output_filename, launch, Offer::file},
  {"--output-directory", "DIR", "Copy each rank's output to a directory under DIR",
   set_output_directory, launch, Offer::directory},
  {"--output", "LIST", "Format the output as Open MPI 5 does: tag, timestamp, dir=DIR, file=NAME",
   set_output_directives, launch, Offer::nothing,
   "tag tag-detailed tag-fullname rank timestamp merge-stderr-to-stdout"},
  {"-outfile-pattern -outfile", "PATTERN", "Write standard output to the files that PATTERN names",
   set_out_pattern, launch, Offer::file},
  {"-errfile-pattern -errfile", "PATTERN", "Write standard error to the files that PATTERN names",
   set_err_pattern, launch, Offer::file},
  {"-output-from", "RANK", "Show the output of this rank only", set_only_rank},
  {"--report-bindings", "", "Print each rank's CPUs on standard error", report_bindings},
  {"--display-map --display-devel-map --display-diffable-map", "", "Print where the ranks go", display_map},
  {"--display-allocation --display-devel-allocation", "", "Print the nodes and their slots",
   display_allocation},
  {"--display", "LIST", "Print the map, the bindings or the allocation",
   display, launch, Offer::nothing, "map bind allocation"},
  {"-print-rank-map", "", "Print each node's ranks",
   [](Draft& d, Use) { d.request.print_rank_map = true; }},
  {"--report-pid", "FILE", "Write the launcher's process id to FILE, - (output) or + (error)",
   [](Draft& d, Use u) { d.settle("the process id's file", d.request.report_pid, u.values[0]); },
   launch, Offer::file},
  {"--quiet -q", "", "Print no warnings", be_quiet},
};

constexpr Option ending_rows[] = {
  {"--timeout", "SECONDS", "End the launch after this long, with status 110", set_timeout},
  {"--get-stack-traces", "", "At a timeout, print the ranks' stacks as one tree",
   [](Draft& d, Use) { d.request.end.stacks_at_timeout = true; }},
  {"--report-state-on-timeout", "", "At a timeout, list each rank's host, process id and state",
   [](Draft& d, Use) { d.request.end.ranks_at_timeout = true; }},
  {"--stall-timeout", "SECONDS",
   "Print the stacks and end, with status 110, after this long without output"},
  {"--verbose -v", "", "Print a timed line for each phase, command and message, from every process"},
  {"--grace", "SECONDS", "Leave ranks this long between a signal that ends the launch and SIGKILL"},
  {"--summary", "", "Print the time, CPU and memory that the ranks used",
   [](Draft& d, Use) { d.request.end.print_summary = true; }},
  {"--summary-file", "FILE", "Write that summary to FILE as JSON",
   set_summary_file, launch, Offer::file},
  {"-disable-auto-cleanup -dac --enable-recovery --continuous --no-abort-on-failure", "",
   "Let the other ranks run on when one fails", survive_failures},
  {"-print-all-exitcodes", "", "Print every rank's status at the end",
   [](Draft& d, Use) { d.request.end.print_all_statuses = true; }},
  {"--runtime-options --rtos", "LIST", "Open MPI 5's error-nonzero-status=false, timeout=, donotlaunch",
   set_runtime_options},
};

constexpr Option instep_rows[] = {
  {"--dry-run --do-not-launch -show", "[=json]", "Print the command, or the plan, and start nothing",
   nullptr, launch, Offer::nothing, "json", Arity::attached},
  {"--explain", "", "Show the layout and the reason for each decision"},
  {"--topology", "FILE", "With --dry-run, explain the launch on the node in lstopo's XML file",
   nullptr, launch, Offer::file},
  {"--doctor", "", "Find out why a launch would fail, or check a settings file"},
  {"--stacks", "JOBID", "Print where the ranks of a running job are, as one tree for each launch"},
  {"--list-ranks", "JOBID", "List the host, process id and state of each rank of a running job"},
  {"--json", "", "Print --stacks or --list-ranks as JSON"},
  {"--route", "ROUTE", "Start the ranks by this route: srun, native, vendor or direct",
   nullptr, launch, Offer::nothing, "auto srun native vendor direct"},
  {"--allow-singletons", "", "Let each rank run as an MPI world of its own, rather than fail",
   [](Draft& d, Use) { d.request.end.allows_singletons = true; }},
  {"--queue", "[=no]", "When the job's CPUs are taken by other launches, wait for them",
   nullptr, launch, Offer::nothing, "yes no", Arity::attached},
  {"--mpi", "PLUGIN", "Use this MPI plugin of Slurm's",
   nullptr, launch, Offer::nothing, "auto pmix pmi2 none"},
  {"--library", "NAME", "Take the program to use this MPI library",
   nullptr, launch, Offer::nothing, "auto openmpi mpich intel mvapich none"},
  {"--srun-arg", "ARG", "Add ARG to srun's arguments; it may be repeated"},
  {"--help -h", "[TOPIC]", "Print a summary, or the help for a topic, an option or all",
   nullptr, launch, Offer::nothing,
   "all programs hosts placement environment output ending instep ignored vendor bypass refused",
   Arity::word_if_any},
  {"--version -V -info", "", "Print the versions of the MPI library and of instep"},
};

// An option that says how the library's launcher starts its daemons.
constexpr Option for_daemons(std::string_view spellings, std::string_view value,
                             std::string_view help, Families families) {
  return {.spellings = spellings, .value = value, .help = help, .apply = pass_on_outside_job,
          .families = families};
}

constexpr Option ignored_rows[] = {
  {"--allow-run-as-root", "", "Root needs no permission"},
  {"--debug", "", "A verbose mode; Open MPI 4 and mpirun_rsh start a debugger, so there it bypasses",
   [](Draft& d, Use u) {
     if (d.dialect == Dialect::openmpi4 || d.dialect == Dialect::rsh) d.bypass(u, any_family);
   }},
  for_daemons("-launcher -bootstrap", "NAME", "Slurm starts the ranks of a job", any_hydra),
  for_daemons("-launcher-exec -bootstrap-exec", "PATH", "Slurm starts the ranks of a job",
              any_hydra),
  for_daemons("-r --rsh", "PATH", "Slurm starts the ranks of a job", intel_mpi),
  for_daemons("-bootstrap-exec-args", "ARGS", "Slurm starts the ranks of a job", intel_mpi),
  for_daemons("-tree-width -branch-count", "N", "Slurm starts the ranks of a job", intel_mpi),
  for_daemons("-v6", "", "Slurm knows the nodes' addresses", intel_mpi),
  for_daemons("-hybrid-hosts", "", "Slurm starts the ranks of a job", mpich_hydra),
  for_daemons("-localhost", "NAME", "Slurm knows this host's name", any_hydra),
  for_daemons("-enable-x -disable-x", "", "Slurm forwards X11 for the whole job", any_hydra),
  {"-rmk", "NAME", "The hosts come from Slurm"},
  {"-ssh -legacy -fastssh", "", "No remote shell is used. mpirun_rsh also takes -rsh so"},
  {"--noprefix --no-app-prefix", "", "No prefix is added unless --prefix asks"},
  {"--tmpdir", "DIR", "Temporary files follow TMPDIR", nullptr, launch, Offer::directory},
  {"--forward-signals", "LIST", "Signals are always forwarded"},
  {"--debug-daemons --debug-daemons-file --debug-devel --leave-session-attached --novm", "",
   "There are no daemons to debug"},
  {"-demux -topolib", "NAME", "These choose parts of Hydra"},
  {"-profile -enable-hostname-propagation -disable-hostname-propagation", "",
   "These choose how Hydra works inside"},
  {"-pmi-aggregate -pmi-noaggregate -prefork -cleanup -noconf -idb", "",
   "Intel's launcher passes over these too"},
  {"-pmi-connect -use-app-topology", "VALUE", "Intel's launcher passes over these too"},
  {"--do-not-resolve --fwd-mpirun-port --use-regexp --enable-instant-on-support", "",
   "These choose how Open MPI's daemons find each other"},
  {"--hetero-nodes --hetero-apps", "", "Each node's own topology is always used"},
  {"--personality", "NAME", "The dialect follows the program's library"},
  {"--cartofile -cf", "FILE", "Open MPI's launcher does not read it either"},
  {"--disable-recovery -enable-auto-cleanup", "", "A failed rank ends the launch by default"},
  {"--fwd-environment", "[=no]", "Ranks inherit the environment by default",
   nullptr, launch, Offer::nothing, "", Arity::attached},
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
};

// On the vendor route a launcher sees only instep's stand-ins, not the program or its output.
constexpr Option bypass_rows[] = {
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
  {"-arch", "NAME", "Ask Slurm for such nodes with --constraint. Open MPI 5 passes over it",
   refuse_unless_open_mpi5},
  {"-soft", "", "Give one count with -n. Open MPI 5 passes over it", refuse_unless_open_mpi5},
  {"-file", "FILE", "Use -configfile or --hostfile. Open MPI 5 passes over it",
   refuse_unless_open_mpi5},
};

struct Group {
  TopicText text;
  std::span<const Option> rows;
};

constexpr Group groups[] = {
  {{Topic::programs, "programs", "Programs"}, program_rows},
  {{Topic::hosts, "hosts", "Hosts"}, host_rows},
  {{Topic::placement, "placement", "Placement and binding"}, placement_rows},
  {{Topic::environment, "environment", "Variables and parameters"}, environment_rows},
  {{Topic::output, "output", "Input, output and reports"}, output_rows},
  {{Topic::ending, "ending", "Time limits and failures"}, ending_rows},
  {{Topic::instep, "instep", "Options of instep itself"}, instep_rows},
  {{Topic::ignored, "ignored", "Accepted, with no effect"}, ignored_rows},
  {{Topic::vendor, "vendor", "Handed to the library's own launcher"}, vendor_rows},
  {{Topic::bypass, "bypass", "Run by the library's launcher alone, as with INSTEP_BYPASS"},
   bypass_rows},
  {{Topic::refused, "refused", "Refused"}, refused_rows},
};
// clang-format on

constexpr std::size_t row_count() {
  std::size_t count = 0;
  for (const Group& group : groups) count += group.rows.size();
  return count;
}

constexpr Option row_at(std::size_t index) {
  const Group* group = groups;
  while (index >= group->rows.size()) index -= group++->rows.size();
  Option row = group->rows[index];
  row.topic = group->text.topic;
  return row;
}

template <std::size_t... index>
constexpr std::array<Option, sizeof...(index)> rows_at(std::index_sequence<index...>) {
  return {row_at(index)...};
}

constexpr auto option_table = rows_at(std::make_index_sequence<row_count()>());

constexpr auto topic_table = [] {
  std::array<TopicText, std::size(groups)> table{};
  for (std::size_t at = 0; at < table.size(); ++at) table[at] = groups[at].text;
  return table;
}();

constexpr std::string_view without_dashes(std::string_view spelling) {
  while (!spelling.empty() && spelling.front() == '-') spelling.remove_prefix(1);
  return spelling;
}

// Offsets rather than pointers, which the loader would have to relocate at every start.
struct Spelling {
  unsigned char row = 0;
  unsigned char start = 0;
  unsigned char size = 0;
  constexpr std::string_view text() const {
    return without_dashes(option_table[row].spellings.substr(start, size));
  }
};
static_assert(option_table.size() <= 256);

template <typename Visit>
constexpr void for_each_spelling(Visit visit) {
  for (std::size_t row = 0; row < option_table.size(); ++row) {
    const std::string_view all = option_table[row].spellings;
    for (std::size_t start = 0, end = 0; end <= all.size(); ++end) {
      if (end < all.size() && all[end] != ' ') continue;
      visit(Spelling{static_cast<unsigned char>(row), static_cast<unsigned char>(start),
                     static_cast<unsigned char>(end - start)});
      start = end + 1;
    }
  }
}

constexpr auto sorted_spellings = [] {
  constexpr std::size_t count = [] {
    std::size_t sum = 0;
    for_each_spelling([&](Spelling) { ++sum; });
    return sum;
  }();
  std::array<std::pair<std::string_view, Spelling>, count> named{};
  std::size_t next = 0;
  for_each_spelling([&](Spelling spelling) { named[next++] = {spelling.text(), spelling}; });
  std::sort(named.begin(), named.end(), [](auto& a, auto& b) { return a.first < b.first; });
  std::array<Spelling, count> index{};
  for (std::size_t at = 0; at < count; ++at) index[at] = named[at].second;
  return index;
}();

const Option* find_exactly(std::string_view name) {
  const auto found =
      std::lower_bound(sorted_spellings.begin(), sorted_spellings.end(), name,
                       [](Spelling spelling, std::string_view n) { return spelling.text() < n; });
  const bool is_there = found != sorted_spellings.end() && found->text() == name;
  return is_there ? &option_table[found->row] : nullptr;
}

}  // namespace

std::span<const Option> options() { return option_table; }
std::span<const TopicText> topics() { return topic_table; }

const Option* find_option(std::string_view spelling) {
  const std::string_view name = without_dashes(spelling);
  const Option* found = find_exactly(name);
  return found != nullptr || name.size() < 2 ? found : find_exactly(lower(name));
}

}  // namespace instep::cli
