// How a launch's agents are started, from which all else about its processes follows.
#pragma once

namespace instep {

enum class AgentStart {
  as_task,   // the agent is the one task of a step on its node
  as_child,  // mpirun starts the agent of its own host
  by_ssh,
  by_task,  // each rank is a Slurm task, and a node's first helper starts its agent
  never,    // nothing of instep stays, and Slurm carries the streams
};

// If they are, Slurm's plugin wires them up. Otherwise the agents are their parents, and do that.
constexpr bool ranks_are_tasks(AgentStart start) {
  return start == AgentStart::by_task || start == AgentStart::never;
}

constexpr bool has_step(AgentStart start) {
  return start == AgentStart::as_task || ranks_are_tasks(start);
}

}  // namespace instep
