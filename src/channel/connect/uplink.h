// A node's end of the connection to mpirun: that of an agent, or of a side step's task.
#pragma once

#include "channel/connection.h"
#include "channel/contact_info.h"
#include "channel/messages.h"

namespace instep::channel {

class Uplink {
 public:
  Uplink(os::EventLoop& loop, const ContactInfo& contact, Connection::Handlers handlers)
      : loop_(loop), contact_(contact), handlers_(std::move(handlers)) {}

  // Runs the loop until mpirun has admitted us, and keeps trying through an outage. Throws Error,
  // which says what to check.
  void join(const Hello& hello, const Environment& environment);

  Connection* operator->() { return &*connection_; }

 private:
  int call(os::Descriptor socket, std::unique_ptr<Cipher> cipher, const Hello& hello);

  os::EventLoop& loop_;
  const ContactInfo& contact_;
  Connection::Handlers handlers_;
  std::optional<Connection> connection_;
  std::optional<Welcome> welcome_;
  int end_code_ = 0;
};

}  // namespace instep::channel
