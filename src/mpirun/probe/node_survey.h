// Asks a job's nodes something, through a side step whose tasks connect back as agents do. It
// serves --doctor, --stacks, and a launch that must know how the nodes are built.
#pragma once

#include "channel/connect/listener.h"
#include "os/subprocess.h"
#include "slurm/side_step.h"

namespace instep::probe {

// Each task is `instep --on-node`, which calls answer_survey.
constexpr std::string_view on_node_argument = "--on-node";

class NodeSurvey {
 public:
  // Throws Error.
  NodeSurvey(const std::string& topic, const std::vector<slurm::RunningJob>& parts,
             const SlurmSite& site, const Environment& environment);
  ~NodeSurvey() { finish(); }

  // By the nodes' names. Without a `topic` it is the survey's own. A node that gives no answer in
  // time is not asked again.
  template <typename Answer, typename Question>
  std::map<std::string, Answer> ask(const Question& question, std::chrono::seconds patience,
                                    const char* topic = nullptr) {
    const std::pair<std::string, std::string> asked(topic != nullptr ? topic : topic_,
                                                    channel::encode(question));
    std::map<std::string, Answer> answers;
    for (const auto& [node, bytes] : ask_all(channel::share(asked), patience))
      answers[node] = channel::decode<Answer>(bytes);
    return answers;
  }

  int port() const { return listener_.contact().port; }

  // Ends the step, and returns what srun and the tasks have printed.
  std::string finish();

 private:
  std::map<std::string, std::string> ask_all(channel::SharedFrame question,
                                             std::chrono::seconds patience);
  void greet(channel::Listener::Caller& caller, const std::string& node);

  std::string topic_;
  os::EventLoop loop_;
  os::Children children_{loop_};
  channel::Listener listener_;
  std::list<os::Subprocess> steps_;
  int running_steps_ = 0;
  std::size_t expected_ = 0;
  std::map<std::string, channel::Connection*> nodes_;
  channel::SharedFrame question_;
  std::map<std::string, std::string> answers_;
  std::set<std::string> settled_;  // those that have answered, or never will
  std::string said_;
};

// A task's body. A topic's function gets each question and returns the answer, both encoded.
int answer_survey(const std::map<std::string, std::string (*)(std::string_view)>& topics);

}  // namespace instep::probe
