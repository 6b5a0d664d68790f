#include "channel/codec.h"

#include <gmock/gmock.h>

#include <climits>
#include <random>

#include "channel/contact_info.h"
#include "channel/frames.h"
#include "channel/messages.h"

namespace instep::channel {
namespace {

LaunchSpec full_spec() {
  LaunchSpec spec{Route::vendor, Family::intel, 2021};
  spec.programs = {
      {3, {"app", std::string("a\0\n", 3), ""}, "/work", {"/bin"}, {{"A", "1"}, {"B", {}}}}};
  spec.layout.append({0, 4, 2, 3});
  spec.layout.append(1, 5);
  spec.binding = {.bind_to = Parts{Level::numa, 2}, .cores_by_rank = {{7, {{1, {2, 3}}}}}};
  spec.caller.limits = {{3, ULLONG_MAX}};
  spec.environment = {{"PATH", "/bin"}};
  return spec;
}

TEST(Codec, CarriesEveryKindOfField) {
  const LaunchSpec sent = full_spec();
  const auto got = std::get<order::Setup>(decode<Order>(encode(Order(order::Setup{sent})))).spec;
  EXPECT_EQ(got.route, sent.route);
  EXPECT_EQ(got.library_version, 2021);
  EXPECT_EQ(got.programs, sent.programs);
  EXPECT_EQ(got.layout, sent.layout);
  EXPECT_EQ(got.binding, sent.binding);
  EXPECT_EQ(got.caller.limits.at(0).soft, ULLONG_MAX);
  EXPECT_EQ(got.environment, sent.environment);
}

TEST(Codec, KeepsEveryNumber) {
  for (const long long number : {0LL, -1LL, 63LL, 64LL, -65LL, LLONG_MAX, LLONG_MIN}) {
    EXPECT_EQ(decode<long long>(encode(number)), number);
  }
  EXPECT_THROW(decode<int>(encode(LLONG_MAX)), Malformed);
  EXPECT_THROW(decode<bool>(encode(2)), Malformed);
}

TEST(Codec, RefusesAMessageThatIsCutOrPadded) {
  const std::string bytes = encode(full_spec());
  for (std::size_t length = 0; length < bytes.size(); ++length) {
    EXPECT_THROW(decode<LaunchSpec>(bytes.substr(0, length)), Malformed) << length;
  }
  EXPECT_THROW(decode<LaunchSpec>(bytes + '\0'), Malformed);
}

TEST(Codec, RefusesALengthBeyondTheMessageAndAnImpossibleLayout) {
  EXPECT_THROW(decode<std::vector<std::string>>(encode(1LL << 40)), Malformed);
  EXPECT_THROW(decode<Layout>(encode(std::vector<Layout::Run>{{0, 1000, 1000, 1000}})), Malformed);
  EXPECT_THROW(decode<Report>(encode(99)), Malformed);
}

// Another release must be able to read it, to refuse us by name.
TEST(Codec, TheGreetingKeepsItsForm) {
  EXPECT_EQ(to_hex(encode(Hello{"1.0", "k", "n1", -1, false})), "06312E30026B046E310100");
}

TEST(Frames, AreTheSameHoweverTheStreamIsCut) {
  std::mt19937 random(11);
  for (int round = 0; round < 200; ++round) {
    std::vector<std::string> sent(1 + random() % 6);
    std::string stream;
    for (std::string& text : sent)
      append_frame(stream, text.assign(random() % 300, static_cast<char>(random())));
    std::vector<std::string> got;
    FrameCutter cutter(1024);
    for (std::size_t at = 0, step = 0; at < stream.size(); at += step) {
      step = 1 + random() % (round % 2 == 0 ? 5 : 400);
      cutter.feed(std::string_view(stream).substr(at, step),
                  [&](std::string_view bytes) { got.push_back(decode<std::string>(bytes)); });
    }
    ASSERT_EQ(got, sent) << round;
  }
}

TEST(Frames, ALongOneIsRefusedByItsHeader) {
  FrameCutter cutter(longest_greeting);
  EXPECT_THROW(cutter.feed("GET ", [](std::string_view) { FAIL(); }), Malformed);
}

TEST(Invitations, TravelInAVariable) {
  const ContactInfo sent{AgentStart::as_task, "47", "AB", std::string("\0k", 2), "p", 60001, {"h"}};
  EXPECT_EQ(encode(contact_in({{channel_variable, to_text(sent)}})), encode(sent));
  EXPECT_THROW(contact_in({}), Error);
  EXPECT_THROW(contact_in({{channel_variable, "1"}}), Error);
}

TEST(ContactInfo, ASocketsNameDependsOnTheSecretAndThePlace) {
  const ContactInfo one{.job = "47", .launch = "AB", .salt = {1}};
  const ContactInfo other{.job = "47", .launch = "AB", .salt = {2}};
  EXPECT_NE(one.agent_socket("n1"), other.agent_socket("n1"));
  EXPECT_NE(one.agent_socket("n1"), one.agent_socket("n2"));
  EXPECT_NE(one.launcher_socket(), other.launcher_socket());
  EXPECT_TRUE(one.agent_socket("n1").starts_with(agent_sockets_of("47")));
}

TEST(Complaints, AreFoundBehindSrunsLabel) {
  const auto heard = complaint_in("3: " + to_complaint(Error("no way", "try another")));
  ASSERT_TRUE(heard);
  EXPECT_STREQ(heard->what(), "no way");
  EXPECT_EQ(heard->advice(), "try another\n");
  EXPECT_FALSE(complaint_in("srun: error: n1: task 0\n"));
}

}  // namespace
}  // namespace instep::channel
