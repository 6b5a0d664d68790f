#include "diagnose/summary/summary.h"

#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "diagnose/stacks/merge/merging.h"

namespace instep::diagnose {
namespace {

RankUsage used(int rank, long long seconds, long long cpu_seconds, long long mebibytes) {
  return {0, rank, "n1", 0, {seconds * 1'000'000, cpu_seconds * 1'000'000, 0, mebibytes << 20}};
}

LaunchUsage wasteful_launch() {
  return {.job = "47",
          .status = 3,
          .wall_microseconds = 100'000'000,
          .size = 3,
          .nodes = {{"n1", 24, 24, 3}, {"n2", 24, 0, 0}},
          .ranks = {used(2, 90, 90, 2048), used(0, 99, 760, 100), used(1, 50, 50, 300)}};
}

TEST(Summary, NamesTheExtremesAndTheWaste) {
  EXPECT_EQ(summary_text(wasteful_launch()),
            "instep: 3 ranks on 1 node ran for 100.0 s, and ended with status 3\n"
            "  CPU      0:15:00, 38% of the 24 CPUs held; the job has 48\n"
            "  memory   least 100.0 MiB, median 300.0 MiB, most 2.0 GiB (rank 2 on n1)\n"

            "  idlest   rank 1 on n1, 100% of one CPU\n"
            "  waste    1.0 of 8 CPUs were used by each of 2 ranks: 1-2\n"
            "  waste    1 of the job's 2 nodes ran no rank of this launch: n2\n");
}

TEST(Summary, FindsNoWasteInAShortRunOrOnACoreOfTwoThreads) {
  LaunchUsage launch{.job = "47", .size = 1, .nodes = {{"n1", 2, 2, 1}}};
  launch.ranks = {used(0, 60, 59, 1)};
  EXPECT_THAT(summarize(launch).waste, testing::IsEmpty());
  launch.ranks = {used(0, 0, 0, 1)};
  EXPECT_THAT(summarize(launch).waste, testing::IsEmpty());
  launch.ranks = {used(0, 60, 1, 1)};
  EXPECT_THAT(summarize(launch).waste, testing::SizeIs(1));
}

TEST(Summary, AdmitsWhatItLacks) {
  const LaunchUsage launch{.status = 127, .size = 2, .nodes = {{"n1", 0, 2, 2}}};
  EXPECT_THAT(summary_text(launch), testing::EndsWith("there are no figures for 2 ranks\n"));
  const auto json = nlohmann::json::parse(summary_json(launch));
  EXPECT_TRUE(json.at("cpu_use").is_null());
  EXPECT_TRUE(json.at("slowest").is_null());
}

TEST(ReportJson, KeepsTheSummarysFormat) {
  const auto json = nlohmann::json::parse(summary_json(wasteful_launch()));
  EXPECT_EQ(json.at("format"), 1);
  EXPECT_EQ(json.at("status"), 3);
  EXPECT_EQ(json.at("cpu_use"), 0.375);
  EXPECT_EQ(json.at("ranks").at(0), nlohmann::json::parse(R"({
    "world": 0, "rank": 0, "host": "n1", "status": 0, "wall_seconds": 99, "user_seconds": 760,
    "system_seconds": 0, "peak_bytes": 104857600})"));
  EXPECT_EQ(json.at("waste").at(1).at("nodes"), nlohmann::json::array({"n2"}));
}

std::vector<LaunchStackReport> one_launch() {
  const RankProcess process{0, 0, "n1", 7, "running"};
  return {{"a1", "caf\xe9!", 1, {{stacks::group_of(process, {{"f", "a.c", 3}}, "")}, {process}}}};
}

TEST(ReportJson, KeepsTheStacksFormat) {
  const auto launch = nlohmann::json::parse(stacks_json("47", one_launch())).at("launches").at(0);
  EXPECT_EQ(launch, nlohmann::json::parse(R"({
    "launch": "a1", "program": "caf\ufffd!", "size": 1, "longest_pause_seconds": 0, "stacks": [{
      "count": 1, "ranks": [{"world": 0, "first": 0, "last": 0}], "hosts": ["n1"], "trouble": null,
      "examples": [{"world": 0, "rank": 0, "host": "n1", "pid": 7, "state": "running"}],
      "frames": [{"function": "f", "file": "a.c", "line": 3, "module": null, "offset": null,
                  "recursive": false}]}]})"));
}

void expect_documented(const nlohmann::json& value, const std::string& page) {
  if (!value.is_structured()) return;
  for (const auto& field : value.items()) {
    if (value.is_object()) {
      EXPECT_NE(page.find(field.key() + "`"), std::string::npos) << field.key();
    }
    expect_documented(field.value(), page);
  }
}

TEST(ReportJson, EveryFieldIsDocumented) {
  std::ostringstream page;
  page << std::ifstream(DOCS_DIRECTORY "/json-reports.md").rdbuf();
  for (const std::string& text : {summary_json(wasteful_launch()), stacks_json("47", one_launch()),
                                  ranks_json("47", one_launch())}) {
    expect_documented(nlohmann::json::parse(text), page.str());
  }
}

}  // namespace
}  // namespace instep::diagnose
