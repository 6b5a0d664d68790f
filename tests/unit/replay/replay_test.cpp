#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <regex>
#include <sstream>

#include "model/text.h"
#include "mpirun/cli/option.h"
#include "site/replay/report.h"

namespace instep::replay {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string stored(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(REPORTS "/" + name).rdbuf();
  return text.str();
}

std::string complaint_about(const std::string& text) {
  try {
    return from_text(text).instep;
  } catch (const Error& error) {
    return error.what();
  }
}

// These are the planner's regression tests, and the proof that old reports still open.
// tests/lab/reports makes them.
TEST(StoredReports, ArePlannedAsTheyWere) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(REPORTS)) {
    Report report = from_text(stored(entry.path().filename()));
    // Their release took the srun route by default, and ran the library's launcher itself.
    if (report.outcome.front() == "route srun") report.facts.environment["INSTEP_ROUTE"] = "srun";
    if (report.outcome.front() == "route vendor") report.outcome.front() = "route native";
    EXPECT_EQ(replay(report).outcome(), report.outcome) << entry.path();
    EXPECT_EQ(to_text(from_text(to_text(report))), to_text(report));
    ++count;
  }
  EXPECT_GE(count, 10);
}

TEST(ReportFile, IsReadAsAMailerLeavesIt) {
  const std::string text = stored("22.05-plain.json");
  const std::string mailed = "\xef\xbb\xbf" + std::regex_replace(text, std::regex("\n"), "\r\n");
  EXPECT_EQ(to_text(from_text(mailed + "\r\n")), to_text(from_text(text)));
}

TEST(ReportFile, KeepsBytesThatAreNotUtf8) {
  Report report = from_text(stored("22.05-plain.json"));
  report.command.emplace_back("caf\xe9");
  EXPECT_EQ(from_text(to_text(report)).command, report.command);
}

TEST(ReportFile, SaysWhatIsWrongWithIt) {
  const std::string text = stored("22.05-plain.json");
  EXPECT_THAT(complaint_about(text.substr(0, text.size() / 2)), HasSubstr("damaged"));
  EXPECT_THAT(complaint_about(""), HasSubstr("damaged"));
  EXPECT_THAT(complaint_about(R"({"format": 1})"), HasSubstr("not a report"));
  EXPECT_THAT(complaint_about(R"({"instep_report": 1})"), HasSubstr("damaged"));
  EXPECT_THAT(complaint_about(R"({"instep_report": 2, "command": 3})"), HasSubstr("newer"));
  EXPECT_THAT(complaint_about(text + std::string(longest_report, ' ')), HasSubstr("16 MiB"));
  EXPECT_THAT(complaint_about(std::string(2'000'000, '[')), HasSubstr("larger"));
}

TEST(ReportFile, AnyOneNumberMayBeDamaged) {
  const std::string text = stored("22.05-threads-and-gpus.json");
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded, to be repeatable
  int refused = 0;
  for (int round = 0; round < 120; ++round) {
    const std::size_t at = text.find_first_of("0123456789", random() % text.rfind('0'));
    const std::size_t length = text.find_first_not_of("0123456789", at) - at;
    const char* const others[] = {"0", "-1", "300", "99999999999"};
    try {
      replay(from_text(std::string(text).replace(at, length, others[round % 4])));
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

class Privacy : public testing::Test {
 protected:
  // Each ~ in a word is a blank. It also checks that the ranks are placed as they were.
  std::string written(const std::string& line) {
    report.command.clear();
    for (const std::string_view word : split(line, " "))
      std::ranges::replace(report.command.emplace_back(word), '~', ' ');
    const Replay whole = replay(report);
    Report shared = report;
    withhold_private_parts(shared, whole.facts);
    kept = replay(shared);
    EXPECT_EQ(kept.plan.has_value(), whole.plan.has_value()) << line << kept.outcome()[0];
    if (kept.plan && whole.plan) {
      EXPECT_EQ(kept.outcome()[0], whole.outcome()[0]) << line;
      EXPECT_EQ(kept.outcome()[1], whole.outcome()[1]) << line;
      EXPECT_EQ(kept.plan->spec.binding, whole.plan->spec.binding) << line;
      for (std::size_t node = 0; node < whole.plan->nodes.size(); ++node)
        EXPECT_EQ(kept.plan->nodes.at(node).cpus_per_rank, whole.plan->nodes[node].cpus_per_rank)
            << line;
    }
    return to_text(shared);
  }

  Report report = from_text(stored("22.05-plain.json"));
  Replay kept;
};

TEST_F(Privacy, OnlyVariablesThatMatterStay) {
  report.facts.environment.insert({{"EDITOR", "hush"},
                                   {"SLURM_JWT", "hush"},
                                   {"INSTEP_CHANNEL", "hush"},
                                   {"OMPI_MCA_orte_precondition_transports", "hush"},
                                   {"OMPI_MCA_mca_base_env_list", "A=x;hush;B=hush"},
                                   {"OMPI_MCA_rmaps_base_mapping_policy", "node"},
                                   {"SLURM_EXPORT_ENV", "ALL,A=hush"},
                                   {"INSTEP_ENV_SET", "a=hush B='hush hush'"},
                                   {"INSTEP_SRUN_ARGS", "--comment hush -Jhush"},
                                   {"INSTEP_ENV_STRIP", "LOGIN_*"},
                                   {"LOGIN_A", "hush"},
                                   {"OMPI_MCA_plm_rsh_agent", "hush"},
                                   {"HYDRA_LAUNCHER_EXTRA_ARGS", "hush"},
                                   {"OMP_NUM_THREADS", "2"}});
  EXPECT_THAT(written("mpirun -n 2 app"),
              AllOf(Not(HasSubstr("hush")), Not(HasSubstr("EDITOR")), HasSubstr("LOGIN_A"),
                    HasSubstr(R"("OMP_NUM_THREADS": "2")"), HasSubstr("precondition_transports")));
  EXPECT_EQ(kept.outcome().at(1), "ranks n1:1 n2:1");
}

TEST_F(Privacy, ValuesGivenOnTheLineAreWithheldOnEveryRoute) {
  report.facts.environment["E"] = "hush";
  for (const std::string route : {"srun", "vendor", "direct"}) {
    EXPECT_THAT(written("mpirun --route=" + route +
                        " -x a=hush~hush -genv B hush -genv=C hush -GENV D hush -env c=hush -x E "
                        "--srun-arg=--export=ALL,D=hush --mca a hush -gmca=b hush --pmixmca c hush "
                        "--prepend-env P[:] hush -launcher-exec hush --mca rmaps_base_bynode 1 "
                        "F=hush bash -c app~--token~hush hush"),
                AllOf(Not(HasSubstr("hush")), HasSubstr("a=WITHHELD"), HasSubstr("bash")));
    EXPECT_TRUE(kept.plan) << kept.outcome().front();
  }
}

TEST_F(Privacy, WhatShapesThePlanStays) {
  report.files = {{"ranks", "rank 0=n2 slot=0 # hush\nrank 1 = n1 slot=1"}};
  for (const char* line :
       {"mpirun -n 1 -x OMP_NUM_THREADS=2 app", "mpirun -n 1 OMP_NUM_THREADS=2 A=hush app hush",
        "mpirun -n 1 --mca mca_base_env_list A=hush;OMP_NUM_THREADS=2 app",
        "mpirun -H n2:1,n1:2 --bind-to=core -- app hush",
        "mpirun -n 1 a hush : -n 2 -wdir d b hush", "mpirun T=2/app", "mpirun -x A~hush app",
        "mpirun -rf ranks app", "mpirun_rsh -rsh -np 2 n2 n1 A=hush app hush : hush"}) {
    EXPECT_THAT(written(line), Not(HasSubstr("hush"))) << line;
    EXPECT_TRUE(kept.plan) << line << kept.outcome().front();
  }
  report.files = {{"T=1/app", "hush"}};
  EXPECT_THAT(written("mpirun T=1/app hush"), AllOf(Not(HasSubstr("hush")), HasSubstr("T=1/app")));
}

TEST_F(Privacy, ValuesInFilesAreWithheldAndWhatPlacesRanksIsNot) {
  report.files = {
      {"hosts", "/* hush\nhush */ n2 slots=1 # hush\r\nn1 slots = 1 // hush\r\n"},
      {"apps", "-n 1 -genv A \"hush hush\" -env 'B=hush hush' \\\n app \\\n hush\n\n-n 1 app hush"},
      {"tune", "-x C=hush --mca d hush\nlogin = hush"},
      {"/h/.openmpi/mca-params.conf", "a = hush\nhush\nhush==\nhwloc_base_binding_policy = core"},
      {"/etc/instep.conf",
       "# hush\nenv_set = d = hush hush\nroute = srun\nsrun_arg = hush\n"
       "env-default='e=hush' # hush\nlogin = hush\nhush"}};
  report.facts.environment["HOME"] = "/h";
  EXPECT_THAT(written("mpirun -hostfile hosts --tune tune -configfile apps"),
              Not(HasSubstr("hush")));
  EXPECT_EQ(kept.outcome().at(1), "ranks n2:1 n1:1");
  EXPECT_TRUE(kept.plan.value().spec.binding.bind_to);
  EXPECT_THAT(kept.facts.settings.warnings,
              testing::ElementsAre(HasSubstr(":6: unknown key login"), HasSubstr(":7: ")));
}

TEST_F(Privacy, ALineThatIsRefusedKeepsNoValueEither) {
  for (const char* line :
       {"mpirun -x A=hush~hush", "mpirun -genv A hush", "mpirun --mca a=hush hush app",
        "mpirun --bogus=hush hush -x A=hush app : hush", "mpirun \u2013x=A=hush app"}) {
    EXPECT_THAT(written(line), Not(HasSubstr("hush"))) << line;
    EXPECT_TRUE(kept.refusal) << line;
  }
  EXPECT_THAT(written("mpirun --map-by slot:PE=x app"), HasSubstr("PE=x"));
  report.files = {{"hosts", "n1\n\nn2 login=hush\nexport A=hush!\nB=hush"}};
  EXPECT_THAT(written("mpirun -hostfile hosts app"), Not(HasSubstr("hush")));
}

TEST_F(Privacy, NoOptionLetsAProgramsArgumentsOrAVariablesValueThrough) {
  for (const cli::Option& option : cli::options()) {
    for (const char* values : {"", "=", " 1", "=1 2", " 1 2"}) {
      report.command = {"mpirun"};
      const std::string line = std::string(option.name()) + values + " -x A=hush app -t hush";
      for (const std::string_view word : split(line, " ")) report.command.emplace_back(word);
      // Without its values, an option takes the next words for them.
      const bool has_values = split(values, " =").size() >= split(option.value, " ").size();
      withhold_private_parts(report, {});
      EXPECT_FALSE(has_values && quote(report.command).find("hush") != std::string::npos) << line;
    }
  }
}

TEST(StoredReports, HaveNothingThatTheListsWouldTakeFromTheirPlans) {
  for (const auto& entry : std::filesystem::directory_iterator(REPORTS)) {
    Report report = from_text(stored(entry.path().filename()));
    withhold_private_parts(report, replay(report).facts);
    EXPECT_EQ(replay(report).outcome(),
              replay(from_text(stored(entry.path().filename()))).outcome())
        << entry.path();
  }
}

}  // namespace
}  // namespace instep::replay
