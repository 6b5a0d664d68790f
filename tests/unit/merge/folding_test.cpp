#include "diagnose/stacks/merge/folding.h"

#include <gmock/gmock.h>

#include "diagnose/stacks/merge/names.h"
#include "model/text.h"

namespace instep::stacks {
namespace {

// "main f libc.so.6:read": a function with no module is the program's.
Frames stack_of(std::string_view text) {
  Frames frames;
  for (const std::string_view word : split(text, " ")) {
    const auto colon = word.find(':');
    frames.push_back({.function = std::string(word.substr(colon + 1)),
                      .module = std::string(colon == word.npos ? "app" : word.substr(0, colon))});
  }
  return frames;
}

std::string names_of(const Frames& frames) {
  std::string text;
  for (const Frame& frame : frames)
    text += (text.empty() ? "" : " > ") + frame.function + (frame.recursive ? "*" : "");
  return text;
}

TEST(Names, AreAsTheSourceHasThem) {
  const std::pair<const char*, const char*> rows[] = {
      {"exchange", "exchange"},
      {"exchange.constprop.0", "exchange"},
      {"read@@GLIBC_2.2.5", "read"},
      {"relax._omp_fn.0", "relax (OpenMP region)"},
      {"_ZN4mesh4GridIdE8exchangeEi", "mesh::Grid::exchange"},
      {"_ZNK4mesh4Grid4sizeEv", "mesh::Grid::size"},
      {"_Z5solveIiEvT_", "solve"},
      {"_ZN12_GLOBAL__N_14stepEv", "step"},
      {"_ZN1AclEi", "A::operator()"},
      {"_ZlsRSoRK1A", "operator<<"},
      {"_Zbroken", "_Zbroken"},
      {"__halo_MOD_exchange", "halo::exchange"},
      {"_QMhaloPexchange", "halo::exchange"},
      {"halo_mp_exchange_", "halo::exchange"},
      {"MAIN__", "MAIN"},
      {"", ""}};
  for (const auto& [symbol, name] : rows) EXPECT_EQ(readable_name(symbol, false), name);
  EXPECT_EQ(readable_name("dgemm_", true), "dgemm");
  EXPECT_EQ(readable_name("count_", false), "count_");
}

TEST(Names, AnMpiCallHasOneSpellingInEveryLanguage) {
  for (const char* entry :
       {"MPI_Waitall", "PMPI_Waitall", "mpi_waitall_", "pmpi_waitall__", "MPI_WAITALL",
        "mpi_waitall_f08_", "ompi_waitall_f", "internal_Waitall"}) {
    EXPECT_EQ(mpi_call_of({.function = entry, .module = "libmpi.so.40"}), "MPI_Waitall") << entry;
  }
  EXPECT_FALSE(mpi_call_of({.function = "mpi_setup_", .module = "app"}));
  EXPECT_FALSE(mpi_call_of({.function = "ompi_request_wait", .module = "libmpi.so.40"}));
  EXPECT_FALSE(mpi_call_of({.function = "MPIR_Wait", .module = "libmpich.so.12"}));
}

TEST(Folding, LeavesWhatTheAuthorWrote) {
  const std::pair<const char*, const char*> rows[] = {
      {"_start libc.so.6:__libc_start_main main f", "main > f"},
      {"main f libmpi.so.40:PMPI_Recv mca_pml.so:recv libc.so.6:poll", "main > f > MPI_Recv"},
      {"main PMPI_Barrier MPIR_Barrier_impl", "main > MPI_Barrier"},
      {"main libmpi.so.40:ompi_request_wait libc.so.6:sched_yield", "main > (in MPI)"},
      {"main MAIN libmpi_mpifh.so:mpi_recv_ libmpi.so.40:PMPI_Recv", "MAIN > MPI_Recv"},
      {"main libc.so.6:_IO_fread libc.so.6: libc.so.6:read", "main > fread"},
      {"main libc.so.6:qsort compare", "main > qsort > compare"},
      {"main walk walk walk leaf", "main > walk* > leaf"},
      {"libc.so.6: libc.so.6: worker libc.so.6:pause", "worker > pause"},
      {"python3:Py_Main python3: MPI.cpython-311.so: libmpi.so:PMPI_Recv", "(Python) > MPI_Recv"},
      {"", ""}};
  for (const auto& [stack, expected] : rows) EXPECT_EQ(names_of(folded(stack_of(stack))), expected);
}

TEST(Folding, AThreadInAnMpiCallStandsForAMainThreadInNone) {
  const Frames joining = stack_of("main libc.so.6:pthread_join");
  const Frames progress = stack_of("libopen-pal.so:progress libc.so.6:poll");
  const Frames receiving = stack_of("worker libmpi.so.40:PMPI_Recv");
  const Frames waiting = stack_of("main libmpi.so.40:PMPI_Wait");
  EXPECT_EQ(names_of(representative_stack({joining, progress})), "main > pthread_join");
  EXPECT_EQ(names_of(representative_stack({joining, progress, receiving})), "worker > MPI_Recv");
  EXPECT_EQ(names_of(representative_stack({waiting, receiving})), "main > MPI_Wait");
  EXPECT_EQ(names_of(representative_stack({})), "");
}

TEST(Folding, AScriptsFramesReplaceTheInterpreters) {
  const Frames native = folded(stack_of("python3:Py_Main python3: libmpi.so:PMPI_Recv"));
  EXPECT_EQ(names_of(with_script(native, stack_of("<module> gather"))),
            "<module> > gather > MPI_Recv");
  EXPECT_EQ(with_script(native, {}), native);
}

}  // namespace
}  // namespace instep::stacks
