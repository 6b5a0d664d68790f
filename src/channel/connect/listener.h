// mpirun's end of every connection. It passes on only the callers that have shown who they are: on
// this host by their user id, and from another by the key.
#pragma once

#include <list>

#include "channel/connection.h"
#include "channel/contact_info.h"
#include "channel/messages.h"
#include "os/network.h"

namespace instep::channel {

class Listener : boost::noncopyable {
 public:
  // Once admitted, it lives as long as the Listener.
  struct Caller {
    std::optional<Connection> connection;
    std::optional<Connection::Handlers> handlers;  // none: a stranger
  };

  struct Handlers {
    std::function<void(Caller&, const Hello&)> greeted;  // it is turned away unless this admits it
    std::function<void(const Error&)> failed;
  };

  // Listens on this host, and fills in the contact's secrets. Throws Error.
  Listener(os::EventLoop& loop, ContactInfo contact, Handlers handlers);
  ~Listener();

  // On the network too: see os::listen_on_network.
  void open_port(int first, int last);
  void close_port();

  void admit(Caller& caller, Connection::Handlers handlers) const;

  const ContactInfo& contact() const { return contact_; }

 private:
  void accept_from_network();
  void take_call(os::Descriptor socket, std::unique_ptr<Cipher> cipher);
  void hear(Caller& caller, std::string_view bytes) const;

  os::EventLoop& loop_;
  ContactInfo contact_;
  Handlers handlers_;
  os::Descriptor local_;
  os::Listener port_;
  std::list<Caller> callers_;
  std::deque<std::list<Caller>::iterator> latest_;  // from the network, the oldest first
};

}  // namespace instep::channel
