#include "mpirun/probe/library_probe.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "model/error.h"
#include "model/text.h"
#include "mpi/families.h"
#include "mpirun/probe/linked_libraries.h"
#include "mpirun/probe/slurm_probe.h"
#include "os/files.h"
#include "os/installation.h"
#include "os/own_process.h"

namespace instep::probe {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

class LibraryProbe : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "instep-probe-XXXXXX";
    root = fs::canonical(mkdtemp(pattern.data()));
    for (const char* part : {"apps", "mpich", "openmpi"}) {
      fs::copy(fs::path(SPECIMENS) / part, root + "/" + part, fs::copy_options::recursive);
    }
    fs::create_symlink("libmpi.so.999", root + "/mpich/lib/libmpi.so");
    fs::create_symlink("libmpi.so.999", root + "/openmpi/lib/libmpi.so");
    fs::create_symlink("mpiexec.hydra", root + "/mpich/bin/mpirun");
    environment["PATH"] = root + "/apps/bin";
  }
  void TearDown() override { fs::remove_all(root); }

  void write(const std::string& name, const std::string& text) {
    fs::create_directories(fs::path(root + "/" + name).parent_path());
    std::ofstream(root + "/" + name) << text;
    fs::permissions(root + "/" + name, fs::perms::owner_all);
  }
  void copy(const std::string& from, const std::string& to) {
    write(to, "");
    fs::copy_file(path_from(root, from), root + "/" + to, fs::copy_options::overwrite_existing);
  }
  void load(const std::string& prefix) {
    environment["PATH"] += ":" + root + "/" + prefix + "/bin";
  }

  // Programs are separated by " : ", and run in `root`.
  MpiLibrary probe(std::string_view line, std::optional<Family> forced = {}) {
    std::vector<Segment> programs;
    for (const std::string_view program : split(line, ":")) {
      const auto words = split(program, " ");
      programs.push_back({.argv = {words.begin(), words.end()}, .directory = root});
    }
    return find_library(programs, forced, environment);
  }
  std::string title(std::string_view line) { return mpi::title_of(probe(line)); }

  std::string root;
  Environment environment;
};

TEST_F(LibraryProbe, SearchesInTheLoadersOrder) {
  EXPECT_EQ(title("runpath"), "MPICH 4.3.2");
  EXPECT_EQ(title("bare"), "no MPI");
  environment["LD_LIBRARY_PATH"] = "/nowhere:openmpi/lib";
  EXPECT_EQ(title("rpath"), "MPICH 4.3.2");
  EXPECT_EQ(title("runpath"), "Open MPI 5.0.8");
  EXPECT_TRUE(probe("bare").in_program);
}

TEST_F(LibraryProbe, OnlyAnRpathServesALibrarysNeeds) {
  EXPECT_EQ(title("solver_rpath"), "MPICH 4.3.2");
  EXPECT_EQ(title("solver_runpath"), "no MPI");
  EXPECT_THAT(follow_links(root + "/apps/bin/solver_runpath", "", {})->missing,
              testing::ElementsAre("libmpi.so.999"));
}

TEST_F(LibraryProbe, OriginIsWhereALinkLeads) {
  fs::create_symlink(root + "/apps/bin/rpath", root + "/link");
  EXPECT_EQ(title("./link"), "MPICH 4.3.2");
}

TEST_F(LibraryProbe, UsesTheSegmentsOwnSettings) {
  const Segment prefixed{.argv = {"bare"}, .prefix = root + "/openmpi"};
  const Segment with_variable{.argv = {"bare"},
                              .variables = {{"LD_LIBRARY_PATH", root + "/mpich/lib"}}};
  EXPECT_EQ(find_library({prefixed}, {}, environment).family, Family::openmpi);
  EXPECT_EQ(find_library({with_variable}, {}, environment).family, Family::mpich);
  EXPECT_EQ(title("time env LD_LIBRARY_PATH=openmpi/lib valgrind -q bare"), "Open MPI 5.0.8");
}

TEST_F(LibraryProbe, FindsAnMpiThatIsLinkedIn) { EXPECT_EQ(title("linked_in"), "MPICH 4.0.2"); }

TEST_F(LibraryProbe, SeesWhetherTheProgramRefersToSpawn) {
  EXPECT_FALSE(probe("rpath").may_spawn);
  EXPECT_TRUE(probe("spawner").may_spawn);
  EXPECT_EQ(title("in_fortran"), "MPICH 4.3.2");
  EXPECT_FALSE(probe("in_fortran").may_spawn);
}

TEST_F(LibraryProbe, ProgramsMustAgree) {
  environment["LD_LIBRARY_PATH"] = "openmpi/lib";
  EXPECT_EQ(title("serial : rpath : missing"), "MPICH 4.3.2");
  EXPECT_THAT([&] { probe("rpath : bare"); },
              testing::ThrowsMessage<Error>(AllOf(HasSubstr("MPICH 4.3.2 (rpath loads"),
                                                  HasSubstr("Open MPI 5.0.8 (bare loads"))));
}

TEST_F(LibraryProbe, AScriptGetsTheLoadedMpiPastAnyInstep) {
  write("run.sh", "#!/bin/sh\nexec bare\n");
  write("loop", "#!" + root + "/loop\n");
  copy(os::own_executable(), "copied/bin/mpirun");
  copy("mpich/lib/libmpi.so", "copied/lib/libmpi.so");
  load("copied");
  EXPECT_EQ(title("./run.sh"), "no MPI");
  load("openmpi");
  load("mpich");
  for (const char* line : {"./run.sh", "./loop", "serial", "missing", ""}) {
    EXPECT_EQ(title(line), "Open MPI 5.0.8") << line;
    EXPECT_FALSE(probe(line).in_program);
  }
  EXPECT_EQ(probe("./run.sh", Family::mpich).version, "4.3.2");
}

TEST_F(LibraryProbe, LooksBehindNvidiasWrappers) {
  copy("openmpi/bin/mpirun", "openmpi/bin/.bin/mpirun");
  fs::remove(root + "/openmpi/bin/mpirun");
  write("openmpi/bin/env.sh", "#!/bin/bash\nexec $(dirname $0)/.bin/$(basename $0) \"$@\"\n");
  fs::create_symlink("env.sh", root + "/openmpi/bin/mpirun");
  load("openmpi");
  EXPECT_EQ(title("serial"), "Open MPI 5.0.8");
  EXPECT_EQ(find_vendor_launcher(probe("serial"), environment), root + "/openmpi/bin/mpirun");
}

TEST_F(LibraryProbe, APmixPluginNeedsTheLibraryThatItOpens) {
  const auto plugins_in = [](const std::string& directory, const Environment& variables) {
    SlurmSite site;
    add_plugins_in(directory, variables, site);
    return site.plugins;
  };
  EXPECT_TRUE(plugins_in(SPECIMENS "/slurm", environment).empty());
  write("pmix/libpmix.so.999", "");
  EXPECT_EQ(plugins_in(SPECIMENS "/slurm", {{"LD_LIBRARY_PATH", root + "/pmix"}}),
            std::vector<std::string>{"pmix_v4"});
  write("mpi_pmix.so", "");
  EXPECT_TRUE(plugins_in(root, environment).empty());
}

TEST_F(LibraryProbe, TheOptionWins) {
  const MpiLibrary library = probe("spawner", Family::intel);
  EXPECT_EQ(library.protocols, mpi::typical(Family::intel).protocols);
  EXPECT_TRUE(library.path.empty() && !library.in_program);
  EXPECT_TRUE(probe("rpath", Family::mpich).in_program);
}

TEST_F(LibraryProbe, LooksIntoMpi4py) {
  copy("apps/bin/serial", "conda/bin/python3.12");
  copy("apps/lib/libsolver.so", "conda/lib/python3.12/site-packages/mpi4py/MPI.cpython-312.so");
  fs::create_symlink("python3.12", root + "/conda/bin/python3");
  write("hello.py", "#!/usr/bin/env python3\nfrom mpi4py import MPI\n");
  write("pool.py", "from mpi4py.futures import MPIPoolExecutor\n");
  write("monitor.py", "import time\n");
  ASSERT_EQ(mkfifo((root + "/pipe").c_str(), 0600), 0);
  load("conda");
  environment["LD_LIBRARY_PATH"] = "openmpi/lib";

  EXPECT_EQ(title("./hello.py"), "Open MPI 5.0.8");
  EXPECT_EQ(title("python3 monitor.py : rpath"), "MPICH 4.3.2");
  EXPECT_TRUE(probe("./hello.py").is_guess) << "the script may start a program of any MPI";
}

TEST_F(LibraryProbe, LooksIntoRsPackages) {
  copy("apps/bin/serial", "r/bin/Rscript");
  copy("apps/lib/libsolver.so", "r/lib/R/library/Rmpi/libs/Rmpi.so");
  environment["LD_LIBRARY_PATH"] = "openmpi/lib";
  EXPECT_EQ(title("r/bin/Rscript a.R"), "Open MPI 5.0.8");
}

TEST_F(LibraryProbe, SaysHowSureItIs) {
  write("run.sh", "#!/bin/sh\nexec \"$@\"\n");
  for (const char* line : {"rpath", "time rpath : serial"})
    EXPECT_FALSE(probe(line).is_guess) << line;
  for (const char* line :
       {"./run.sh", "./run.sh rpath", "/bin/sh -c x", "rpath : ./run.sh", "missing"})
    EXPECT_TRUE(probe(line).is_guess && !probe(line).is_unused) << line;
  EXPECT_TRUE(probe("/bin/true").is_unused);
  EXPECT_FALSE(probe("rpath").is_wrapped);
}

TEST_F(LibraryProbe, AWheelLoadsItsEnvironmentsMpi) {
  copy("apps/bin/serial", "python/bin/python3.12");
  write("venv/pyvenv.cfg", "include-system-site-packages = false\n");
  write("venv/lib/python3.12/site-packages/mpi4py/MPI.openmpi.cpython-312.so", "");
  copy("mpich/lib/libmpi.so", "venv/lib/libmpi.so.12");
  fs::create_directory(root + "/venv/bin");
  fs::create_symlink(root + "/python/bin/python3.12", root + "/venv/bin/python");
  EXPECT_EQ(title("venv/bin/python -m app"), "MPICH 4.3.2");
}

TEST_F(LibraryProbe, TheVendorsLauncherIsTheLibrarysOwn) {
  load("openmpi");
  EXPECT_EQ(find_vendor_launcher(probe("rpath"), environment), root + "/mpich/bin/mpiexec.hydra");
  EXPECT_EQ(find_vendor_launcher(mpi::typical(Family::openmpi), environment),
            root + "/openmpi/bin/mpirun");
  EXPECT_EQ(find_vendor_launcher({Family::openmpi, 4}, environment), std::nullopt);
  copy(os::own_executable(), "mpich/bin/mpiexec.hydra");
  EXPECT_EQ(find_vendor_launcher(probe("rpath"), environment), std::nullopt);
}

TEST_F(LibraryProbe, ADamagedFileIsAtWorstNoLibrary) {
  std::mt19937 random(1);
  for (const char* name : {"apps/bin/rpath", "mpich/lib/libmpi.so.999"}) {
    const std::string whole = os::read_file(root + "/" + name).value();
    for (int trial = 0; trial < 300; ++trial) {
      std::string damaged = whole;
      for (int i = 0; i < 20; ++i) {
        // The tables are at the two ends.
        const std::size_t offset = random() % 2048;
        damaged[i % 2 == 0 ? offset : whole.size() - 1 - offset] = static_cast<char>(random());
      }
      write(name, trial % 10 == 0 ? damaged.substr(0, random() % whole.size()) : damaged);
      EXPECT_THAT(probe("rpath").family, testing::AnyOf(Family::mpich, Family::none));
    }
    write(name, whole);
  }
}

}  // namespace
}  // namespace instep::probe
