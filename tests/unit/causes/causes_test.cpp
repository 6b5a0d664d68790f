#include "diagnose/causes/causes.h"

#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <functional>

namespace instep::diagnose {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr long long mebibyte = 1 << 20;

// Rank 1 on n2 has died of that signal, and there is nothing odd about any of three nodes.
Incident plain_incident(int signal) {
  Incident incident{.status = 128 + signal,
                    .rank = RankId{0, 1},
                    .node = "n2",
                    .signal = signal,
                    .failed_nodes = {"n2"},
                    .job = "47"};
  for (const char* name : {"n1", "n2", "n3"}) {
    incident.nodes.push_back({.node = name,
                              .memory = {900 * mebibyte},
                              .total_bytes = 8000 * mebibyte,
                              .available_bytes = 7000 * mebibyte,
                              .cpu = "Xeon",
                              .cpu_features = {"avx"},
                              .cpus = 4,
                              .running_ranks = 4,
                              .busy_threads = 4,
                              .file_systems = {{"/dev/shm", 64 * mebibyte, 60 * mebibyte}},
                              .files = {{"/l/libmpi.so", 100}}});
  }
  incident.nodes[1].crash = Crash{{0, 1}, 9, false, {signal}};
  return incident;
}

Fault& fault_in(Incident& incident) { return incident.nodes[1].crash->fault; }

struct Ticket {
  std::string cause;
  int signal;
  std::function<void(Incident&)> evidence;
  std::string words;
  // Makes it a failure that only looks the same.
  std::function<void(Incident&)> alibi;
};

const std::vector<Ticket>& tickets() {
  static const std::vector<Ticket> all = {
      {"slurm_ended_job", SIGTERM,
       [](Incident& i) {
         i.slurm_cancellation = "*** STEP 47.0 CANCELLED AT 1 DUE TO TIME LIMIT ***";
       },
       "job 47: it reached its time limit", [](Incident& i) { i.status = 3; }},
      {"slurm_ended_job", SIGTERM, [](Incident& i) { i.slurm_cancellation = "CANCELLED AT 1"; },
       "scancel", [](Incident& i) { i.status = 128 + (i.signal = SIGKILL); }},
      {"out_of_memory", SIGKILL,
       [](Incident& i) {
         i.nodes[1].memory = {900 * mebibyte, 901 * mebibyte, 800 * mebibyte, 1};
         i.largest_ranks = {{0, 1, "n2", 137, {.peak_bytes = 90 * mebibyte}}};
       },
       "limit there is 900.0 MiB, and the peak was 901.0 MiB\nthe largest were rank 1 (90.0 MiB)\n"
       "files in memory, as in /dev/shm, hold 800.0 MiB",
       [](Incident& i) { i.node = "n1"; }},
      {"two_libraries", SIGSEGV, [](Incident& i) { i.library_clash = "libsolver.so loads MPICH"; },
       "libsolver.so loads MPICH", [](Incident& i) { i.status = 128 + (i.signal = SIGKILL); }},
      {"stack_overflow", SIGSEGV,
       [](Incident& i) { fault_in(i).overflowed_stack_bytes = 8 * mebibyte; }, "8.0 MiB",
       [](Incident& i) {
         i.rank = RankId{0, 2};
       }},
      {"full_file_system", SIGBUS,
       [](Incident& i) {
         fault_in(i).file_system = {"/dev/shm", 64 * mebibyte};
       },
       "possibly there was no room in the file system of /dev/shm on n2, whose size is 64.0 MiB",
       [](Incident& i) { fault_in(i).file_system.is_read_only = true; }},
      {"full_file_system", SIGBUS,
       [](Incident& i) { fault_in(i) = {}, i.nodes[1].file_systems[0].free_bytes = 0; },
       "possibly it needed room in", [](Incident& i) { i.status = 1, i.signal = 0; }},
      {"illegal_instruction", SIGILL,
       [](Incident& i) { fault_in(i).is_unknown_instruction = true; }, "the CPU of n2 is Xeon",
       [](Incident& i) { fault_in(i) = {}; }},
      {"shortened_file", SIGBUS,
       [](Incident& i) {
         fault_in(i) = {.signal = SIGBUS, .mapped_file = "/data", .is_past_end_of_file = true};
       },
       "/data", [](Incident& i) { i.node = "n1"; }},
      {"resource_limit", SIGXCPU, [](Incident& i) { i.cpu_time_limit = 60; }, "60 s",
       [](Incident& i) { i.status = 1; }},
      {"stopped_process", SIGTERM, [](Incident& i) { i.nodes[2].stopped = {"the helper"}; },
       "the helper on n3", [](Incident& i) { i.status = 0; }},
      {"too_many_threads", SIGTERM,
       [](Incident& i) { i.is_stuck = true, i.nodes[0].busy_threads = 16; },
       "4 ranks on n1 kept 16 threads busy on 4 CPUs",
       [](Incident& i) { i.nodes[0].running_ranks = 16; }},
      {"odd_port", SIGABRT,
       [](Incident& i) {
         for (NodeEvidence& node : i.nodes) node.ports = {{"mlx5_0:1", "InfiniBand", "ACTIVE"}};
         i.nodes[2].ports[0].state = "DOWN";
       },
       "on n3, the InfiniBand port mlx5_0:1 is DOWN",
       [](Incident& i) { i.nodes[0].ports = i.nodes[2].ports; }},
      {"odd_port", SIGTERM,
       [](Incident& i) {
         for (NodeEvidence& node : i.nodes) node.ports = {{"mlx5_0:1", "RoCE", "ACTIVE", 100'000}};
         i.nodes[0].ports[0].megabits = 25'000;
       },
       "on n1, the RoCE port mlx5_0:1 runs at 25 Gb/s, and on other nodes it runs at 100 Gb/s",
       [](Incident& i) { i.nodes[0].ports[0].name = "irdma0:1"; }},
      {"odd_node", SIGSEGV, [](Incident& i) { i.nodes[1].files[0].bytes = 99; },
       "it has /l/libmpi.so of 99 bytes, and they have /l/libmpi.so of 100 bytes",
       [](Incident& i) { i.failed_nodes.emplace_back("n3"); }},
      {"odd_node", SIGSEGV, [](Incident& i) { i.nodes[1].files[0].bytes = 99; }, "99 bytes",
       [](Incident& i) { i.nodes[1].files[0].bytes = -1; }},
      {"odd_node", SIGABRT, [](Incident& i) { i.nodes[1].available_bytes = 10 * mebibyte; },
       "only 10.0 MiB of memory free",
       [](Incident& i) {
         i.largest_ranks = {{0, 1, "n2", 134, {.peak_bytes = 7000 * mebibyte}}};
       }},
  };
  return all;
}

std::vector<std::string> names_of_causes(const Incident& incident) {
  std::vector<std::string> names;
  for (const Cause& cause : judge_causes(incident)) names.push_back(cause.name);
  return names;
}

TEST(Causes, AreStatedOnEvidenceAndOnlyThen) {
  for (const Ticket& ticket : tickets()) {
    SCOPED_TRACE(ticket.words);
    Incident incident = plain_incident(ticket.signal);
    EXPECT_THAT(names_of_causes(incident), IsEmpty());
    ticket.evidence(incident);
    ASSERT_THAT(names_of_causes(incident), ElementsAre(ticket.cause));
    EXPECT_THAT(judge_causes(incident)[0].text, HasSubstr(ticket.words));
    ticket.alibi(incident);
    EXPECT_THAT(names_of_causes(incident), IsEmpty());
  }
}

TEST(Causes, AnotherCpuIsBlamedOnlyForAnIllegalInstruction) {
  Incident incident = plain_incident(SIGILL);
  fault_in(incident) = {};
  EXPECT_THAT(names_of_causes(incident), IsEmpty());
  incident.nodes[1].cpu_features = {};
  ASSERT_THAT(names_of_causes(incident), ElementsAre("illegal_instruction", "odd_node"));
  EXPECT_THAT(judge_causes(incident)[0].text, HasSubstr("that of n1 is Xeon (avx)"));
  EXPECT_THAT(judge_causes(incident)[1].remedy, HasSubstr("--exclude=n2"));
  incident.signal = 0;  // exit 132
  EXPECT_THAT(names_of_causes(incident), IsEmpty());
}

TEST(Causes, SlurmsWordOnMemoryServesWhenTheAgentHasDiedToo) {
  const Incident incident{.status = 137,
                          .is_loss = true,
                          .node = "n2",
                          .job = "47",
                          .slurm_saw_lack_of_memory = true,
                          .memory_request = "--mem-per-cpu=100M"};
  ASSERT_THAT(names_of_causes(incident), ElementsAre("out_of_memory"));
  EXPECT_THAT(judge_causes(incident)[0].remedy, HasSubstr("more with --mem-per-cpu,"));
}

TEST(Causes, ACrashWithoutFramesSaysHowToGetThem) {
  Incident incident = plain_incident(SIGSEGV);
  EXPECT_EQ(crash_text(incident), "\nto see where it crashed, run it again with --crash-frames");
  incident.stack_limit = 8 * mebibyte;
  EXPECT_THAT(crash_text(incident), HasSubstr("possibly it needs more than its 8.0 MiB of stack"));
  EXPECT_EQ(crash_text(plain_incident(SIGKILL)), "");
}

TEST(Causes, AreAllInTheTroubleshootingPage) {
  std::ifstream file(DOCS_DIRECTORY "/troubleshooting.md");
  const std::string page(std::istreambuf_iterator<char>(file), {});
  for (const CauseRow& row : cause_rows())
    EXPECT_NE(page.find("`" + std::string(row.name) + "`"), std::string::npos) << row.name;
}

}  // namespace
}  // namespace instep::diagnose
