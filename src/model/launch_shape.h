// How a launch is run: who starts the agents, who is the ranks' parent, and who wires them up.
// The planner picks one row, and the run-time half reads it and never asks for the route.
#pragma once

namespace instep {

enum class AgentStart {
  by_task,      // each rank is a Slurm task, and a node's first helper starts its agent
  as_task,      // the agent is the step's task
  as_child,     // mpirun starts the one agent
  by_stand_in,  // on hosts without Slurm, the first stand-in starts it
  never,        // nothing of instep stays, and Slurm carries the streams
};

enum class RankParent { helper, agent, slurm };

// Whose PMI or PMIx server the ranks talk to.
enum class Wiring { slurm, agent, vendor };

struct LaunchShape {
  AgentStart agent_start = AgentStart::by_task;
  RankParent parent = RankParent::helper;
  Wiring wiring = Wiring::slurm;
  bool has_step = true;  // of the launch's own
  // In place in a job the ranks stay in mpirun's process group, which is all that proctrack/pgid
  // suspends. So a terminal's signal reaches them without our help.
  bool shares_process_group = false;

  bool ranks_are_tasks() const { return wiring == Wiring::slurm; }
  bool has_vendor() const { return wiring == Wiring::vendor; }
  // mpirun starts srun or the one agent, rather than leaving the agents to the library's launcher.
  bool starts_agents() const { return agent_start != AgentStart::by_stand_in; }
  bool operator==(const LaunchShape&) const = default;
};

namespace shapes {
// clang-format off
//                                        agents start             ranks' parent       wire-up         step   group
constexpr LaunchShape srun               {AgentStart::by_task,     RankParent::helper, Wiring::slurm,  true,  false};
constexpr LaunchShape srun_common_parent {AgentStart::by_task,     RankParent::agent,  Wiring::slurm,  true,  false};
constexpr LaunchShape direct             {AgentStart::never,       RankParent::slurm,  Wiring::slurm,  true,  false};
constexpr LaunchShape native_in_step     {AgentStart::as_task,     RankParent::agent,  Wiring::agent,  true,  false};
constexpr LaunchShape native_in_place    {AgentStart::as_child,    RankParent::agent,  Wiring::agent,  false, true};
constexpr LaunchShape native_no_job      {AgentStart::as_child,    RankParent::agent,  Wiring::agent,  false, false};
constexpr LaunchShape vendor_in_step     {AgentStart::as_task,     RankParent::agent,  Wiring::vendor, true,  false};
constexpr LaunchShape vendor_no_job      {AgentStart::by_stand_in, RankParent::agent,  Wiring::vendor, false, false};
// clang-format on
}  // namespace shapes

}  // namespace instep
