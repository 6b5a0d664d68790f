#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/environment.h"
#include "model/error.h"
#include "model/launch_shape.h"

namespace instep::channel {

// What INSTEP_CHANNEL holds: where the launcher is, and the launch's secret.
struct ContactInfo {
  AgentStart start = AgentStart::by_task;
  std::string job;                      // empty: none
  std::string launch;                   // random, but no secret
  std::string key;                      // admits an agent
  std::string proof;                    // shows the agent that it has reached its own launcher
  int port = 0;                         // 0: every agent is on the launcher's host
  std::vector<std::string> hosts;       // the launcher's, where Slurm does not tell it
  std::array<std::uint8_t, 16> salt{};  // a secret, from which the local sockets' names are made
  int patience_seconds = 0;  // how long an outage of the network is waited out; 0: for ever

  // Every user can list the names of local sockets, but cannot tell from one what another will be.
  // `place` tells apart the nodes that share a network namespace.
  std::string launcher_socket() const;
  std::string agent_socket(std::string_view place) const;

  // The patience, for a message: "within 300 seconds".
  std::string in_time() const;

  // How the name of the launch's directory in /dev/shm starts.
  std::string directory_prefix() const { return "instep." + launch + "."; }
};

// How the names of the sockets of a job's agents begin.
std::string agent_sockets_of(const std::string& job);

std::string to_text(const ContactInfo& contact);

// Throws Error if there is none.
ContactInfo contact_in(const Environment& environment);

// A part of instep that cannot reach the launcher says why in one line of its standard error, which
// srun or the library's launcher carries.
std::string to_complaint(const Error& error);
std::optional<Error> complaint_in(std::string_view line);

}  // namespace instep::channel
