#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <regex>
#include <sstream>

#include "mpirun/replay/report.h"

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
    const Report report = from_text(stored(entry.path().filename()));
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
  std::string written(std::vector<std::string> arguments) {
    report.command = std::move(arguments);
    report.command.insert(report.command.begin(), "mpirun");
    withhold_private_parts(report);
    return to_text(report);
  }

  Report report = from_text(stored("22.05-plain.json"));
};

TEST_F(Privacy, OnlyVariablesThatMatterStay) {
  report.facts.environment.insert({{"EDITOR", "hush"},
                                   {"SLURM_JWT", "hush"},
                                   {"PMI_SHARED_SECRET", "hush"},
                                   {"OMPI_MCA_orte_precondition_transports", "hush"},
                                   {"SLURM_EXPORT_ENV", "ALL,A=hush"},
                                   {"INSTEP_ENV_SET", "a=hush B='hush hush'"},
                                   {"OMP_NUM_THREADS", "2"}});
  EXPECT_THAT(written({"-n", "1", "app"}),
              AllOf(Not(HasSubstr("hush")), Not(HasSubstr("EDITOR")), Not(HasSubstr("SLURM_JWT")),
                    HasSubstr(R"("OMP_NUM_THREADS": "2")"), HasSubstr("precondition_transports")));
}

TEST_F(Privacy, ValuesGivenOnTheLineAreWithheldOnEveryRoute) {
  report.facts.environment["E"] = "hush";
  for (const char* route : {"--route=srun", "--route=vendor", "--route=direct"}) {
    EXPECT_THAT(written({route,
                         "-x",
                         "a=hush hush",
                         "-genv",
                         "B",
                         "hush",
                         "-env",
                         "c=hush",
                         "-x",
                         "E",
                         "--srun-arg=--export=ALL,D=hush",
                         "--mca",
                         "my_key",
                         "hush",
                         "env",
                         "f=hush",
                         "app",
                         "--password",
                         "hush",
                         "--token=hush",
                         "input.dat"}),
                AllOf(Not(HasSubstr("hush")), HasSubstr("a=WITHHELD"), HasSubstr("input.dat")));
    EXPECT_TRUE(replay(report).plan) << replay(report).outcome().front();
    report.facts.environment["E"] = "hush";
  }
}

TEST_F(Privacy, ValuesInFilesAreWithheldAndWhatPlacesRanksIsNot) {
  report.files = {
      {"hosts", "n2 slots=1 # hush\r\nn1 slots=1\r\n"},
      {"apps", "-n 1 -genv A \"hush hush\" -env 'B=hush hush' app\n-n 1 -env C hush app"},
      {"/etc/instep.conf", "# hush\nenv_set = d = hush hush\nroute = srun\n"}};
  report.facts.environment.erase("INSTEP_SITE_CONFIG");
  EXPECT_THAT(written({"-hostfile", "hosts", "-configfile", "apps"}), Not(HasSubstr("hush")));
  EXPECT_EQ(replay(report).outcome().at(1), "ranks n2:1 n1:1");
}

TEST_F(Privacy, ARefusalThatQuotesAValueDoesNotKeepIt) {
  EXPECT_THAT(written({"-x", "A=hush hush"}), Not(HasSubstr("hush")));
  EXPECT_THAT(written({"-genv", "A", "hush" + std::string(200, 'h')}), Not(HasSubstr("hush")));
  EXPECT_THAT(written({"--bogus", "-x", "A=hush", "--map-by", "slot:PE=x", "app"}),
              Not(HasSubstr("hush")));
  EXPECT_THAT(written({"--map-by", "slot:PE=x", "app"}), HasSubstr("PE=x"));
}

}  // namespace
}  // namespace instep::replay
