#include "diagnose/self_test/self_test.h"

#include <boost/program_options.hpp>
#include <filesystem>

#include "mpi/families.h"
#include "mpirun/probe/library_probe.h"
#include "mpirun/probe/slurm_probe.h"
#include "os/files.h"
#include "os/installation.h"
#include "os/own_process.h"
#include "os/report.h"
#include "os/streams.h"

namespace instep::self_test {
namespace {

struct Options {
  std::string junit;
  std::string built_in;  // for the test in the submitted job: where its programs are
  std::vector<std::string> for_sbatch;
};

Options read_options(const std::vector<std::string>& arguments) {
  namespace po = boost::program_options;
  Options options;
  po::options_description known;
  known.add_options()("junit", po::value(&options.junit))("built-in", po::value(&options.built_in));
  try {
    const auto style = po::command_line_style::unix_style & ~po::command_line_style::allow_guessing;
    const auto parsed =
        po::command_line_parser(arguments).options(known).style(style).allow_unregistered().run();
    po::variables_map values;
    po::store(parsed, values);
    values.notify();
    options.for_sbatch = po::collect_unrecognized(parsed.options, po::include_positional);
  } catch (const po::error& error) {
    throw Error(error.what(), "write it as: instep --self-test [--junit FILE] [SBATCH_OPTION]...");
  }
  if (!options.junit.empty()) options.junit = std::filesystem::absolute(options.junit);
  return options;
}

// In the current directory, which the nodes share as they do for any job.
struct WorkDirectory {
  std::string path = std::filesystem::absolute("instep-self-test.XXXXXX");
  WorkDirectory() {
    if (mkdtemp(path.data()) == nullptr) throw os::system_error("make " + quote(path));
  }
  ~WorkDirectory() {
    std::error_code nobody_to_tell;
    std::filesystem::remove_all(path, nobody_to_tell);
  }
};

void build_programs(const std::string& directory, const Environment& environment) {
  const std::string name(lookup(environment, "MPICC").value_or("mpicc"));
  const auto compiler = contains(name, '/') ? name : os::find_on_path(name, environment);
  if (!compiler)
    throw Error("there is no " + quote(name) + " on PATH",
                "load an MPI's module, or name its compiler in MPICC");
  os::print("building with " + quote(*compiler) + "\n");
  for (const auto& [program, flag] : {std::pair{"/program", "-USPAWN"}, {"/spawner", "-DSPAWN"}}) {
    os::Query build(
        {*compiler, "-std=gnu99", "-g", flag,
         os::installation_prefix() + "/share/instep/self-test.c", "-o", directory + program},
        environment);
    if (!build.wait(std::chrono::seconds(300)) || !build.succeeded())
      throw Error(quote(*compiler) + " cannot build the test's program", build.text());
  }
}

Site describe_site(const Environment& environment, bool has_submitter) {
  Site site{.job = probe::JobProbe(environment, probe::JobProbe::Need::record).result()};
  site.why_no_suspend = !site.job ? "there is no job"
                        : !may_suspend(site.job->job_id, environment)
                            ? "only an operator may suspend"
                        : site.job->on_node && !has_submitter ? "that would stop this script too"
                                                              : "";
  if (!site.job) return site;
  site.ranks = 0;
  site.has_gpus = environment.contains("SLURM_JOB_GPUS");
  for (const JobNode& node : site.job->nodes) {
    site.ranks += node.tasks;
    site.has_gpus |= node.gpus > 0;
  }
  if (site.ranks < 2)
    throw Error("the self-test needs a job of two tasks or more",
                "ask for --nodes=2 --ntasks-per-node=2");
  return site;
}

int compare_launchers(const std::string& directory, const Options& options,
                      const Environment& environment) {
  const Site site = describe_site(environment, !options.built_in.empty());
  const MpiLibrary library =
      probe::find_library({{.argv = {directory + "/program"}}}, {}, environment);
  const auto own = probe::find_vendor_launcher(library, environment);
  if (!own)
    throw Error("the launcher of " + mpi::title_of(library) + " was not found",
                "load the MPI's module");
  const Launcher ours{os::installation_prefix() + "/libexec/instep/mpirun", environment, true};
  Launcher theirs{*own, environment};
  // Without overlap, a step that one hang left behind would hold up all its later trials.
  theirs.environment.insert({{"OMPI_ALLOW_RUN_AS_ROOT", "1"},
                             {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
                             {"SLURM_OVERLAP", "1"}});
  const auto suspend = [&] {
    os::print(suspend_line);
    if (options.built_in.empty() && site.job) suspend_briefly(site.job->job_id, environment);
  };
  os::print(fmt::format("instep " INSTEP_VERSION " and {}: {} on {}\n", mpi::title_of(library),
                        counted(site.ranks, "rank"),
                        site.job ? counted(std::ssize(site.job->nodes), "node") : "this host"));
  std::vector<Row> rows;
  for (const std::string_view& stage : stages) {
    os::print(fmt::format("[{}/{}] {}\n", &stage - stages + 1, std::size(stages), stage));
    // Some libraries hang now and then under any launcher, so a hang counts only if it always
    // comes.
    for (int tries = 1;; ++tries) {
      const Trial trial = run_trial(ours, stage, site, directory, suspend);
      const auto judged =
          judge_stage(stage, site, trial, run_trial(theirs, stage, site, directory, suspend));
      if (!trial.status && tries < 3 && std::ranges::any_of(judged, &Row::is_worse)) continue;
      append(rows, judged);
      break;
    }
    if (rows[1].ours.kind == Mark::Kind::failed) break;  // without a world, the rest says nothing
  }
  os::print("\n" + table_of(rows, quote(*own)) + "\n");
  if (!options.junit.empty() &&
      !os::write_all(os::open_output_file(options.junit, false).get(), junit_of(rows)))
    throw os::system_error("write " + quote(options.junit));
  const bool is_worse = std::ranges::any_of(rows, &Row::is_worse);
  if (!is_worse && rows[1].ours.kind == Mark::Kind::failed)
    throw Error("neither launcher can start the program, so nothing was compared",
                "mpirun --doctor looks for the cause");
  os::print(is_worse ? worse_line : passed_line);
  return is_worse ? 1 : 0;
}

}  // namespace

int run_self_test(const std::vector<std::string>& arguments, Environment environment) {
  const Options options = read_options(arguments);
  environment.erase("INSTEP_BYPASS");
  environment["INSTEP_MODE"] = "launch";
  if (!options.built_in.empty()) return compare_launchers(options.built_in, options, environment);
  const bool submits =
      !environment.contains("SLURM_JOB_ID") && os::find_on_path("sbatch", environment);
  if (!submits && !options.for_sbatch.empty()) {
    throw Error(quote(options.for_sbatch) +
                " is for sbatch, and no job is submitted from inside one or without Slurm");
  }
  if (!options.junit.empty() && !os::open_output_file(options.junit, false))
    throw os::system_error("write " + quote(options.junit));
  const WorkDirectory directory;
  build_programs(directory.path, environment);
  if (!submits) return compare_launchers(directory.path, options, environment);
  std::vector<std::string> command{os::own_executable(), "--self-test",
                                   "--built-in=" + directory.path};
  if (!options.junit.empty()) command.push_back("--junit=" + options.junit);
  return run_as_job(command, options.for_sbatch, directory.path, environment);
}

}  // namespace instep::self_test
