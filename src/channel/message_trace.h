// The trace's line for a message. It has the kind and never the content, which may be secret.
#pragma once

#include <boost/core/demangle.hpp>
#include <typeinfo>
#include <variant>

#include "os/trace.h"

namespace instep::channel {

// "gets Started from n1", where `verb` is "gets" and `peer` is "from n1".
template <typename... Kinds>
void trace_message(std::string_view verb, const std::variant<Kinds...>& message,
                   std::string_view peer) {
  if (!os::is_tracing()) return;
  std::visit(
      [&](const auto& kind) {
        if constexpr (requires { kind.index(); }) {
          trace_message(verb, kind, peer);
        } else {
          const std::string name = boost::core::demangle(typeid(kind).name());
          os::trace(std::string(verb) + " " + name.substr(name.rfind(':') + 1) + " " +
                    std::string(peer));
        }
      },
      message);
}

}  // namespace instep::channel
