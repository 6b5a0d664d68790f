// What INSTEP_CHANNEL holds: where mpirun is, the launch's secrets, and what a node is to accept.
#pragma once

#include "model/launch_spec.h"

namespace instep::channel {

struct ContactInfo {
  AgentStart start = AgentStart::by_task;
  std::string job;                 // empty: none
  int patience_seconds = 0;        // for an outage of the network; 0: for ever
  std::string node;                // the agent's, where Slurm does not name it
  std::vector<std::string> hosts;  // mpirun's, where Slurm does not tell it
  int port = 0;                    // 0: every agent is on mpirun's host
  std::string launch;              // random, but no secret
  std::string key;                 // which both ends of a link between hosts prove that they hold
  std::string salt;                // a secret too, from which the local sockets' names are made

  // What the agent calls its node.
  std::string own_node(const Environment& environment) const;

  // Every user can list the names of local sockets, but cannot tell from one what another will be.
  // `place` tells apart the nodes that share a network namespace.
  std::string launcher_socket() const;
  std::string agent_socket(std::string_view place) const;

  // PMIx's server believes the user id that a client states, so its namespaces are a secret too.
  std::string pmix_name() const;
  // The patience, for a message: "within 300 seconds".
  std::string in_time() const;

  // How the name of the launch's directory in /dev/shm starts.
  std::string directory_prefix() const { return "instep." + launch + "."; }
};

// Where the mpirun with that process id answers --stacks and --list-ranks.
inline std::string inspection_socket(const std::string& pid) { return "instep/mpirun/" + pid; }

// How the names of the sockets of a job's agents begin.
std::string agent_sockets_of(const std::string& job);

// It begins with the version and a colon in every release, so that a node can refuse another by
// name.
std::string to_text(const ContactInfo& contact);

// Throws Error if there is none, or it is another version's.
ContactInfo contact_in(const Environment& environment);

// Slurm's name for this node, or else the host's.
std::string node_name_in(const Environment& environment);

}  // namespace instep::channel
