// What becomes of the messages between one rank and a server that is not ours. A tap owns no
// socket.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace instep::pmi {

class Tap {
 public:
  struct Passage {
    std::string to_server;
    std::string to_rank;
  };

  virtual ~Tap() = default;

  // The length of the message that `stream` starts with; none while it is incomplete. This and the
  // next two throw Error, worded to follow the rank's name.
  virtual std::optional<std::size_t> length(std::string_view stream, bool is_servers) const = 0;
  virtual Passage from_rank(std::string_view message) = 0;
  virtual std::string from_server(std::string_view message) = 0;

  // Finalizes in the name of a rank that has gone without, so that instep and not the server
  // decides what follows. Empty if there is no need.
  virtual std::string farewell() = 0;

  // To close before the answer could look to the server like a lost rank after all.
  bool awaits_farewell() const { return awaits_farewell_; }

 protected:
  bool awaits_farewell_ = false;
};

}  // namespace instep::pmi
