#include "mpirun/probe/node_survey.h"

#include "channel/connect/uplink.h"
#include "os/own_process.h"
#include "slurm/srun_messages.h"

namespace instep::probe {

// Somebody waits for the answers, so an outage is not waited out.
constexpr int survey_patience_seconds = 1;

NodeSurvey::NodeSurvey(const std::string& topic, const std::vector<slurm::RunningJob>& parts,
                       const SlurmSite& site, const Environment& environment)
    : topic_(topic),
      listener_(loop_, {AgentStart::as_task, parts.front().id, survey_patience_seconds},
                {[this](auto& caller, const channel::Hello& hello) { greet(caller, hello.node); },
                 [](const Error& error) { throw Error(error); }}) {
  listener_.open_port(site.first_port, site.last_port);
  Environment variables = slurm::outsiders_environment(environment);
  variables[channel_variable] = channel::to_text(listener_.contact());
  const auto on_line = [this](bool /*is_err*/, std::string_view line) {
    said_.append(line);
    for (std::string& node : slurm::failed_nodes_in(line)) settled_.insert(std::move(node));
  };
  for (const slurm::RunningJob& part : parts) {
    std::vector<std::string> argv = slurm::side_step_command(part, topic);
    argv.insert(argv.end(), {os::own_executable(), std::string(on_node_argument)});
    steps_.emplace_back(
        loop_, children_, Command{argv}, variables, os::Subprocess::Options{},
        os::Subprocess::Handlers{on_line, [this](int /*status*/) { --running_steps_; }});
    ++running_steps_;
    expected_ += part.nodes;
  }
  os::raise_open_file_limit();
}

void NodeSurvey::greet(channel::Listener::Caller& caller, const std::string& node) {
  if (!question_ || !nodes_.emplace(node, &*caller.connection).second) return;
  listener_.admit(caller, {[this, node](std::string_view bytes) {
                             answers_[node] = channel::decode<std::string_view>(bytes);
                             settled_.insert(node);
                           },
                           [this, node](int /*code*/) { settled_.insert(node); }});
  caller.connection->queue(question_);
  caller.connection->flush();
}

std::map<std::string, std::string> NodeSurvey::ask_all(channel::SharedFrame question,
                                                       std::chrono::seconds patience) {
  question_ = std::move(question);
  for (const auto& [node, connection] : nodes_) {
    if (connection->is_open()) settled_.erase(node);
    connection->queue(question_);
    connection->flush();
  }
  os::run_until(loop_, patience,
                [this] { return settled_.size() >= expected_ || running_steps_ == 0; });
  question_.reset();
  expected_ = settled_.size();
  for (const auto& [node, connection] : nodes_) {
    if (!answers_.contains(node)) connection->close();
  }
  return std::exchange(answers_, {});
}

std::string NodeSurvey::finish() {
  listener_.close_port();
  for (const auto& node : nodes_) node.second->close();
  if (!os::run_until(loop_, std::chrono::seconds(3), [this] { return running_steps_ == 0; }))
    steps_.clear();
  running_steps_ = 0;
  return said_;
}

int answer_survey(const std::map<std::string, std::string (*)(std::string_view)>& topics) {
  const Environment environment = os::current_environment();
  const channel::ContactInfo contact = channel::contact_in(environment);
  os::EventLoop loop;
  channel::Uplink asker(loop, contact,
                        {[&](std::string_view bytes) {
                           const auto asked =
                               channel::decode<std::pair<std::string, std::string_view>>(bytes);
                           asker->send(topics.at(asked.first)(asked.second));
                         },
                         [](int /*code*/) {}});
  asker.join({channel::node_name_in(environment)}, environment);
  while (asker->is_open()) loop.run_once();
  return 0;
}

}  // namespace instep::probe
