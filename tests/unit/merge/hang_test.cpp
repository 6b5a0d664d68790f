#include "diagnose/stacks/merge/hang.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "diagnose/stacks/merge/folding.h"

namespace instep::stacks {
namespace {

using testing::HasSubstr;

constexpr Motion stands{.still = 1}, computes{.busy = 1}, moves{.moved = 1};

StackGroup rank_in(int rank, const std::string& call, Motion motion = stands) {
  return {
      .frames = {{"main", "app.c", 10 + rank, "app"},
                 {.function = call, .module = call.starts_with("MPI_") ? "libmpi.so.40" : "app"}},
      .ranks = {{0, rank, rank}},
      .motion = motion};
}

StackGroup without_stack(int rank, const std::string& trouble) {
  return {.trouble = trouble, .ranks = {{0, rank, rank}}};
}

TEST(Hang, IsJudgedByTheTable) {
  const std::pair<std::vector<StackGroup>, Hang> rows[] = {
      {{rank_in(0, "MPI_Barrier"), rank_in(1, "MPI_Finalize")}, Hang::left_early},
      {{rank_in(0, "MPI_Barrier"), without_stack(1, has_ended)}, Hang::left_early},
      {{rank_in(0, "MPI_Barrier"), rank_in(1, "MPI_Recv")}, Hang::deadlock},
      {{rank_in(0, "MPI_Recv")}, Hang::deadlock},
      {{rank_in(0, "MPI_Allreduce")}, Hang::waiting},
      {{rank_in(0, "MPI_Barrier"), rank_in(1, "get_licence")}, Hang::waiting},
      {{rank_in(0, "MPI_Barrier"), rank_in(1, "spin", computes)}, Hang::waiting},
      {{rank_in(0, "MPI_Barrier"), rank_in(1, "MPI_File_write")}, Hang::waiting},
      {{rank_in(0, "MPI_Recv"), rank_in(1, "solve", computes), rank_in(2, "solve", computes)},
       Hang::working},
      {{rank_in(0, "MPI_Barrier"), rank_in(1, "solve", moves)}, Hang::working},
      {{rank_in(0, "MPI_Send", computes), rank_in(1, "MPI_Recv")}, Hang::working},
      {{rank_in(0, "MPI_Finalize"), rank_in(1, "solve", computes)}, Hang::working},
      {{rank_in(0, "MPI_Finalize"), rank_in(1, "write_results")}, Hang::unknown},
      {{rank_in(0, "MPI_Finalize")}, Hang::unknown},
      {{rank_in(0, "MPI_Barrier", {}), rank_in(1, "MPI_Recv", {})}, Hang::unknown},
      {{rank_in(0, "MPI_Recv"), without_stack(1, "no answer")}, Hang::unknown},
      {{}, Hang::unknown},
  };
  for (const auto& row : rows) EXPECT_EQ(judge_hang(row.first).kind, row.second) << &row - rows;
}

TEST(Hang, NamesAnExceptionOnlyIfItsRankHasLeft) {
  const std::vector groups{rank_in(0, "MPI_Barrier"), rank_in(1, "MPI_Finalize")};
  EXPECT_THAT(judge_hang(groups, PythonException{0, 1, "ValueError: bad"}).text,
              HasSubstr("rank 1 had raised ValueError: bad\nRun"));
  EXPECT_THAT(judge_hang(groups, PythonException{0, 0, "ValueError: bad"}).text,
              Not(HasSubstr("mpi4py")));
}

TEST(Hang, EndsNoLaunchInWhichAnyRankMayWork) {
  std::mt19937 random(29);
  const char* calls[] = {"MPI_Recv", "MPI_Barrier", "MPI_Finalize"};
  for (int round = 0; round < 500; ++round) {
    std::vector<StackGroup> groups;
    for (int rank = 1 + static_cast<int>(random() % 5); rank > 0; --rank)
      groups.push_back(rank_in(rank, calls[random() % 3]));
    const StackGroup odd[] = {rank_in(0, "solve"), rank_in(0, "MPI_Recv", computes),
                              rank_in(0, "MPI_Recv", moves), without_stack(0, "no answer")};
    groups.push_back(odd[random() % 4]);
    std::ranges::shuffle(groups, random);
    EXPECT_THAT(judge_hang(groups).kind,
                testing::Not(testing::AnyOf(Hang::deadlock, Hang::left_early)));
  }
}

std::string functions_of(const Frames& frames) {
  std::string text;
  for (const Frame& frame : frames) text += frame.function + ";";
  return text;
}

TEST(Folding, LeavesTheEntryToAGpusRuntimeAndOneFrameOfPybind11) {
  const auto in = [](const char* module, const char* function) {
    return Frame{.function = function, .module = module};
  };
  EXPECT_EQ(functions_of(folded({in("app", "main"), in("libnccl.so.2", "ncclAllReduce"),
                                 in("libcuda.so.1", "cuLaunchKernel")})),
            "main;ncclAllReduce;");
  EXPECT_EQ(functions_of(folded({in("app", "main"), in("libamdhip64.so.6", "hipDeviceSynchronize"),
                                 in("libhsa-runtime64.so", ""), in("libc.so.6", "ioctl")})),
            "main;hipDeviceSynchronize;");
  EXPECT_EQ(
      functions_of(folded({in("app", "main"), in("app", "cudaSolver"), in("libc.so.6", "read")})),
      "main;cudaSolver;read;");
  EXPECT_EQ(
      functions_of(folded({in("app", "main"), in("m.so", "pybind11::cpp_function::dispatcher"),
                           in("m.so", "pybind11::detail::call"), in("m.so", "step")})),
      "main;(pybind11);step;");
}

}  // namespace
}  // namespace instep::stacks
