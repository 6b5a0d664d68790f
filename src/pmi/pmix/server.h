// The face of the module pmix.so. It and the program each carry a C++ runtime, so no exception may
// pass between them: failures are returned as text.
#pragma once

#include <functional>

#include "model/wireup.h"

namespace instep::pmix {

using After = std::function<void(int seconds, std::function<void()> work)>;

// Every call is made on one thread. Those that return text return it empty on success.
class Server {
 public:
  virtual ~Server() = default;

  virtual std::string start(const std::string& directory, const std::string& host_name,
                            After after) = 0;
  virtual std::string add_world(const World& world, const std::vector<Locality>& localities) = 0;
  virtual std::string add_variables(RankId rank, Environment& variables) = 0;
  virtual std::string library_path() const = 0;  // libpmix's

  // Readable while answer_calls has work to do.
  virtual int descriptor() const = 0;
  // Tells the host what ranks have said. A call is here before its rank gets the answer.
  virtual void answer_calls() = 0;
};

using MakeServer = Server*(WireupHost& host);
constexpr const char* make_server_symbol = "instep_make_pmix_server";

}  // namespace instep::pmix
