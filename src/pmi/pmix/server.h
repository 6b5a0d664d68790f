#pragma once

#include <string>
#include <vector>

#include "model/binding.h"
#include "model/environment.h"
#include "model/world.h"

// The face of the module pmix.so. It and the program each carry a C++ runtime, so no exception may
// pass between them: failures are returned as text, and the module never calls the program.
namespace instep::pmix {

struct Event {
  enum class Kind {
    initialized,
    finalized,
    aborted,  // with the status in `number`
    spawn,    // to be answered with Server::answer_spawn
    timer,    // Server::expire is due in `number` seconds
    message,  // the rank's library has `text` for the user
  };
  Kind kind = Kind::initialized;
  RankId rank;
  int number = 0;
  int ticket = 0;
  std::string text;
  std::vector<Program> programs;
};

// Every call is made on one thread. Those that return text return it empty on success.
class Server {
 public:
  virtual ~Server() = default;

  virtual std::string start(const std::string& directory, const std::string& host_name) = 0;
  virtual std::string add_world(const World& world, const std::vector<CpuSet>& cpus) = 0;
  virtual std::string add_variables(RankId rank, Environment& variables) = 0;
  virtual std::string library_path() const = 0;  // libpmix's

  // Readable while take_events has work to do.
  virtual int descriptor() const = 0;
  // An event is here before the rank that caused it gets its answer.
  virtual std::vector<Event> take_events() = 0;
  virtual void answer_spawn(int ticket, int world) = 0;  // -1: it failed
  virtual void expire(int ticket) = 0;
};

using MakeServer = Server*();
constexpr const char* make_server_symbol = "instep_make_pmix_server";

}  // namespace instep::pmix
