#include <fstream>

#include "launcher.h"

namespace instep::cli {
namespace {

void expect_taken(const Launcher& mpirun, const std::string& option) {
  const bool names_programs = option.ends_with(" apps");
  try {
    const CommandLine line = mpirun.scanned(option + (names_programs ? "" : " ./app"));
    std::vector<std::string> arguments = line.arguments;
    EXPECT_TRUE(take_own_options(mpirun.name, arguments).empty()) << option;
    if (line.action == Action::help) return;
    EXPECT_THAT(mpirun.request(line).segments.at(0).argv, ElementsAre("./app")) << option;
  } catch (const NeedsLauncher&) {
    SUCCEED();
  } catch (const Error& error) {
    ADD_FAILURE() << mpirun.library.version << ": " << option << ": " << error.what();
  }
}

TEST(LauncherOptions, EachIsRunOrHandedOver) {
  const std::pair<const char*, Launcher> launchers[] = {
      {"openmpi4", open_mpi4()}, {"openmpi5", open_mpi5()},     {"mpich4", mpich()},
      {"mpich5", mpich()},       {"mvapich4", {rsh().library}}, {"intel", intel()}};
  for (const auto& [name, bare] : launchers) {
    const Launcher mpirun = bare.with("hosts", "a")
                                .with("a", "a")
                                .with("tune", "-x A")
                                .with("apps", "./app")
                                .with("ranks", "rank 0=a");
    std::ifstream file(INSTEP_TEST_DIRECTORY "/launcher_options/" + std::string(name) + ".txt");
    int count = 0;
    for (std::string option; std::getline(file, option); ++count) {
      if (option.starts_with('#')) continue;
      expect_taken(mpirun, option);
      expect_taken(mpirun, "-" + option);
    }
    EXPECT_GT(count, 50) << name;
  }
}

}  // namespace
}  // namespace instep::cli
