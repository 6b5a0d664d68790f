// What the launchers themselves let pass. tests/cluster/test_launcher_options.py holds it against
// them.

#include "launcher.h"

namespace instep::cli {
namespace {

// In `line`, '' is an empty word.
Request request_of(const Launcher& mpirun, std::string_view line) {
  std::vector<std::string> words;
  for (const std::string_view word : split(line, " ")) words.emplace_back(word == "''" ? "" : word);
  words.emplace_back("a");
  return mpirun.request(scan(mpirun.name, words, {}, mpirun.reader()));
}

TEST(LooseValues, MeanWhatTheyDoToTheLauncher) {
  const struct {
    Launcher mpirun;
    const char* loose;
    const char* plain;
    bool warns = false;
  } cases[] = {
      {open_mpi4(), "--map-by '' --pernode", "--pernode"},
      {open_mpi4(), "--timeout '' --cpu-set '' -x '' -wdir '' --stdin ''", ""},
      {open_mpi4(), "-n ''", "", true},
      {open_mpi4(), "-N 0 --npersocket 0 --map-by s:PE=0", "--map-by slot"},
      {open_mpi4(), "--map-by p:1:n --rank-by n", "--map-by ppr:1:node --rank-by node"},
      {open_mpi4(), "--map-by ppr:1:node:planet", "--pernode --map-by ppr:1:node", true},
      {open_mpi4(), "--map-by ppr:2:node -N 1", "--map-by ppr:2:node"},
      {open_mpi4(), "--bind-to core:oversubscribe-allowed", "--bind-to core:overload-allowed"},
      {open_mpi4(), "--mca btl self --gmca btl tcp", "--mca btl self"},
      {open_mpi4(), "--mca rmaps_base_oversubscribe 2", "--oversubscribe"},
      {open_mpi4(), "--default-hostfile absent", ""},
      {open_mpi4(), "--tune absent", "", true},
      {open_mpi4(), ": -vn 2", "-n 2"},
      {open_mpi5(), "--oversub -tag -n +2\r", "--oversubscribe --tag-output -n 2"},
      {open_mpi5(), "--cpu-set 0,2", "--cpu-set 0,2 -n 2"},
      {open_mpi5(), "--timeout 60s", "--timeout 60"},
      {mpich(), "-n 2.0", "-n 2", true},
      {mpich(), "-n -1 -ppn -1 -L", "-l"},
      {mpich(), "-map-by planet", "", true},
      {mpich().with("h", ""), "-f h", "", true},
      {intel(), "-binding planet=1", "", true},
      {intel(), "-genvnone -genvlist A", "-genvlist A"},
  };
  for (const auto& [mpirun, loose, plain, warns] : cases) {
    Request request = request_of(mpirun, loose);
    EXPECT_EQ(std::exchange(request.warnings, {}).size(), warns ? 1U : 0U) << loose;
    EXPECT_EQ(request, request_of(mpirun, plain)) << loose;
  }
}

TEST(LooseValues, InHosts) {
  EXPECT_EQ(text_of(mpich()("-hosts a:,b:2x,c:+3,d:4:5 x").hosts), "a:1 b:2 c:3 d:4 wraps");
  EXPECT_EQ(text_of(open_mpi4().with("h", "a 4 all.q UNDEFINED")("-hostfile h x").hosts), "a:*");
  EXPECT_THAT(mpich().with("h", "a 4").refusal("-f h x"), HasSubstr("4 cannot follow a host"));
}

TEST(LooseValues, AreEachLaunchersOwn) {
  EXPECT_THAT(open_mpi4().refusal("--oversub a"), HasSubstr("unknown option --oversub"));
  EXPECT_THAT(open_mpi5().refusal("-G 4 a"), HasSubstr("unknown option -G"));
  EXPECT_THAT(open_mpi5().refusal("--gpus 4 a"), HasSubstr("unknown option --gpus"));
  EXPECT_THAT(open_mpi4().refusal("-n 2x a"), HasSubstr("2x is not a whole number"));
  EXPECT_THAT(mpich().refusal("-n four a"), HasSubstr("four is not a whole number"));
}

}  // namespace
}  // namespace instep::cli
