#pragma once

#include "model/command.h"
#include "model/layout.h"

namespace instep::slurm {

// A step's tasks in one component of the job.
struct StepPart {
  std::optional<int> component;  // given in a heterogeneous job
  std::vector<std::string> nodes;
  Layout layout;            // its indexes are into `nodes`, and every node has a task
  bool overcommit = false;  // more tasks than CPUs
  bool has_gpus = false;
  std::string other_resources;  // as in JobComponent
  std::string task_resources;   // the same, but counted for a whole node
  int mask_threads = 0;         // bind every task to the first so many; 0: bind none
  bool shares_cores = false;    // some node has more tasks than cores
  bool nodes_differ = false;    // in their CPUs
};

struct Step {
  std::string name;
  std::string plugin;
  std::vector<StepPart> parts;
  std::vector<std::string> task;
  bool is_supervised = true;  // instep binds the ranks, carries their input, and ends the launch
  bool lists_tasks = false;   // one by one, so that no order of Slurm's nodes can move them
  std::vector<std::string> extra_arguments;
};

// Every step overlaps the others and holds all that the job has on its nodes. One that named a
// share could wait for ever, since Slurm counts threads, GPUs and memory in its own way.
Command srun_command(const std::string& srun, const Step& step);

// A list such as "nic:2,tmp:1G", with each count that many times.
std::string multiply_resources(std::string_view list, int factor);

// An argument of srun's, which passes `variable` on too if it is a list of exports.
std::string also_exporting(std::string argument, std::string_view variable);

// Which of the tasks' streams srun's arguments redirect or decorate.
struct Redirections {
  bool input = false;
  bool out = false;
  bool err = false;
};
Redirections redirections_in(const std::vector<std::string>& arguments);

}  // namespace instep::slurm
