// The face of the module pmix.so. It and the program each carry a C++ runtime, so no exception may
// pass between them: failures are returned as text.
#pragma once

#include "wireup/coordinator/service.h"

namespace instep::pmix {

using After = std::function<void(int seconds, std::function<void()> work)>;

struct ServerSettings {
  std::string launch_name;  // the same on every node, and a secret: see SECURITY.md
  std::string directory;    // private; the caller removes it after the server is gone
  std::vector<std::string> node_names;
  int node = 0;           // this one, among those
  int universe_size = 0;  // 0: not set
  bool shares_topology = false;
  bool packs_as_version_3 = false;  // Workaround::pmix3_packing
  bool keeps_security = false;      // the site has chosen PMIx's security module
};

// Every call is made on one thread. Those that return text return it empty on success.
class Server {
 public:
  virtual ~Server() = default;

  virtual std::string start(ServerSettings settings, After after) = 0;
  virtual std::string add_world(const LocalWorld& local) = 0;
  virtual std::string add_variables(RankId rank, Environment& variables) = 0;
  virtual void serve(RankId rank, OnReply reply) = 0;
  virtual std::string library_path() const = 0;  // libpmix's

  // Readable while answer_calls has work to do.
  virtual int descriptor() const = 0;
  // Tells the host what ranks have said. A call is here before its rank gets the answer.
  virtual void answer_calls() = 0;
  // Whether a client has connected since the last call.
  virtual bool has_new_clients() = 0;
};

using MakeServer = Server*(WireupHost& host);
constexpr const char* make_server_symbol = "instep_make_pmix_server";

}  // namespace instep::pmix
