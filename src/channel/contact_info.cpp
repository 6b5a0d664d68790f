#include "channel/contact_info.h"

#include <algorithm>
#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "channel/codec.h"
#include "model/launch_spec.h"
#include "model/text.h"

namespace instep::channel {
namespace {

constexpr std::string_view complaint_mark = "instep, on a node: ";
constexpr std::string_view advice_mark = " -- ";

std::string unguessable_name(const ContactInfo& contact, std::string_view place) {
  boost::uuids::uuid secret{};
  std::copy(contact.salt.begin(), contact.salt.end(), secret.begin());
  return to_string(boost::uuids::name_generator_sha1(secret)(place.data(), place.size()));
}

}  // namespace

std::string agent_sockets_of(const std::string& job) { return "instep/" + job + "/"; }

std::string ContactInfo::launcher_socket() const {
  return "instep-launcher/" + unguessable_name(*this, "/");
}

std::string ContactInfo::agent_socket(std::string_view place) const {
  return agent_sockets_of(job) + unguessable_name(*this, place);
}

std::string ContactInfo::in_time() const {
  if (patience_seconds == 0) return "at any time (Slurm's SlurmdTimeout is 0)";
  return "within " + counted(patience_seconds, "second") +
         (job.empty() ? "" : " (Slurm's SlurmdTimeout)");
}

std::string to_text(const ContactInfo& contact) { return to_hex(encode(contact)); }

ContactInfo contact_in(const Environment& environment) {
  const auto text = lookup(environment, channel_variable);
  if (!text) {
    throw Error(
        std::string("this part of instep was started without ") + channel_variable,
        "only mpirun starts it; an srun argument or a prolog may have dropped the variable");
  }
  return decode<ContactInfo>(from_hex(*text));
}

std::string to_complaint(const Error& error) {
  return std::string(complaint_mark).append(error.what()).append(advice_mark) + error.advice() +
         "\n";
}

std::optional<Error> complaint_in(std::string_view line) {
  const std::size_t mark = line.find(complaint_mark);
  if (mark == std::string_view::npos) return std::nullopt;
  line = line.substr(mark + complaint_mark.size());
  const std::size_t end = line.rfind(advice_mark);
  if (end == std::string_view::npos) return std::nullopt;
  return Error(std::string(line.substr(0, end)),
               std::string(line.substr(end + advice_mark.size())));
}

}  // namespace instep::channel
