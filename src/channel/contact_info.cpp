#include "channel/contact_info.h"

#include <boost/algorithm/hex.hpp>
#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "channel/codec.h"
#include "os/own_process.h"

namespace instep::channel {
namespace {

std::string unguessable_name(const ContactInfo& contact, std::string_view place) {
  boost::uuids::uuid secret{};
  std::copy_n(contact.salt.begin(), std::min(contact.salt.size(), secret.size()), secret.begin());
  return to_string(boost::uuids::name_generator_sha1(secret)(place.data(), place.size()));
}

}  // namespace

std::string agent_sockets_of(const std::string& job) { return "instep/" + job + "/"; }

std::string ContactInfo::own_node(const Environment& environment) const {
  return node.empty() ? node_name_in(environment) : node;
}

std::string ContactInfo::launcher_socket() const {
  return "instep-launcher/" + unguessable_name(*this, "/");
}

std::string ContactInfo::agent_socket(std::string_view place) const {
  return agent_sockets_of(job) + unguessable_name(*this, place);
}

std::string ContactInfo::pmix_name() const { return "instep-" + unguessable_name(*this, "/pmix"); }

std::string ContactInfo::in_time() const {
  if (patience_seconds == 0) return "at any time (Slurm's SlurmdTimeout is 0)";
  return "within " + counted(patience_seconds, "second") +
         (job.empty() ? "" : " (Slurm's SlurmdTimeout)");
}

std::string to_text(const ContactInfo& contact) {
  return INSTEP_VERSION ":" + boost::algorithm::hex(encode(contact));
}

ContactInfo contact_in(const Environment& environment) {
  const auto text = lookup(environment, channel_variable);
  if (!text) {
    throw Error(
        std::string("this part of instep was started without ") + channel_variable,
        "only mpirun starts it; an srun argument or a prolog may have dropped the variable");
  }
  const std::size_t colon = text->find(':');
  const std::string_view version = text->substr(0, colon);
  if (version != INSTEP_VERSION) {
    throw Error(node_name_in(environment) +
                    " has instep " INSTEP_VERSION ", and mpirun is instep " + quote(version),
                "install the same version at the same path on every node");
  }
  try {
    return decode<ContactInfo>(boost::algorithm::unhex(std::string(text->substr(colon + 1))));
  } catch (const boost::algorithm::hex_decode_error&) {
    throw Malformed();
  }
}

std::string node_name_in(const Environment& environment) {
  return std::string(lookup(environment, "SLURMD_NODENAME").value_or(os::host_name()));
}

}  // namespace instep::channel
