// What the doctor asks the nodes, and how each answers.
#include "mpirun/doctor/doctor_survey.h"

#include "mpirun/probe/node_survey.h"
#include "os/network.h"
#include "os/own_process.h"

namespace instep::doctor {
namespace {

constexpr std::chrono::seconds wait_for_nodes(30);
constexpr std::chrono::seconds wait_for_a_connection(5);

struct NodeQuestion {
  std::vector<Segment> programs;
  std::string launch_host;  // by its name, as the libraries' daemons call it
  int port = 0;
};

}  // namespace

Findings survey_nodes(const Facts& facts, const std::vector<Segment>& programs) {
  probe::NodeSurvey survey("doctor", slurm::components_of(*facts.job), facts.slurm,
                           facts.environment);
  const auto reports = survey.ask<NodeReport>(
      NodeQuestion{programs, os::host_name(), survey.port()}, wait_for_nodes);
  return judge_survey(*facts.job, reports, survey.finish(), facts.library);
}

std::string examine_this_node(std::string_view question) {
  const auto asked = channel::decode<NodeQuestion>(question);
  const Environment environment = os::current_environment();
  NodeReport report = examine_node(asked.programs, environment);
  report.name = channel::node_name_in(environment);
  std::string failure;
  if (!os::connect_to_host(asked.launch_host, asked.port, wait_for_a_connection, failure)) {
    report.reach_trouble = (errno == ENOENT ? "cannot resolve " : "cannot connect to ") +
                           asked.launch_host + ": " + failure;
  }
  return channel::encode(report);
}

}  // namespace instep::doctor
