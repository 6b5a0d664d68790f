#include "channel/contact_info.h"
#include "channel/frames.h"
#include "channel/helper_messages.h"
#include "channel/messages.h"
#include "diagnose/doctor/doctor.h"
#include "fuzz.h"

namespace {

using namespace instep;

// What can be read is written again in a form that reads the same.
template <typename Message>
void read_as(std::string_view bytes) {
  std::string again;
  try {
    again = channel::encode(channel::decode<Message>(bytes));
  } catch (const channel::Malformed&) {
    return;
  }
  require(channel::encode(channel::decode<Message>(again)) == again);
}

void read_as_any(std::string_view bytes) {
  read_as<channel::Hello>(bytes);
  read_as<channel::Welcome>(bytes);
  read_as<channel::Order>(bytes);
  read_as<channel::Report>(bytes);
  read_as<channel::ToHelper>(bytes);
  read_as<channel::FromHelper>(bytes);
  read_as<channel::ContactInfo>(bytes);
  // The surveys' questions and answers.
  read_as<std::vector<Segment>>(bytes);
  read_as<std::vector<NodeAnswer>>(bytes);
  read_as<doctor::NodeReport>(bytes);
}

}  // namespace

void exercise(std::string_view input) {
  read_as_any(input);
  channel::FrameCutter cutter(1024);
  for (const std::string_view part :
       {input.substr(0, input.size() / 2), input.substr(input.size() / 2)}) {
    cutter.feed(part, read_as_any);
  }
}
