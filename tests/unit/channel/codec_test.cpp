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
  LaunchSpec spec{AgentStart::by_ssh, Family::intel, 2021};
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
  EXPECT_EQ(got.agent_start, sent.agent_start);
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
  FrameCutter cutter(1024);
  EXPECT_THROW(cutter.feed("GET ", [](std::string_view) { FAIL(); }), Malformed);
}

TEST(ContactInfo, TravelsInAVariable) {
  const ContactInfo sent{.job = "47", .hosts = {"h"}, .port = 60001, .key = std::string("\0k", 2)};
  EXPECT_EQ(encode(contact_in({{channel_variable, to_text(sent)}})), encode(sent));
  EXPECT_THROW(contact_in({}), Error);
  EXPECT_THROW(contact_in({{channel_variable, INSTEP_VERSION ":1"}}), Error);
}

TEST(ContactInfo, AnotherVersionIsRefusedByName) {
  try {
    contact_in({{channel_variable, "9.9.9:anything"}, {"SLURMD_NODENAME", "n2"}});
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "n2 has instep " INSTEP_VERSION ", and mpirun is instep 9.9.9");
  }
}

TEST(ContactInfo, ASocketsNameDependsOnTheSecretAndThePlace) {
  const ContactInfo one{.job = "47", .launch = "AB", .salt = "1"};
  const ContactInfo other{.job = "47", .launch = "AB", .salt = "2"};
  EXPECT_NE(one.agent_socket("n1"), other.agent_socket("n1"));
  EXPECT_NE(one.agent_socket("n1"), one.agent_socket("n2"));
  EXPECT_NE(one.launcher_socket(), other.launcher_socket());
  EXPECT_TRUE(one.agent_socket("n1").starts_with(agent_sockets_of("47")));
}

TEST(Orders, TheLaunchIsDescribedOnceAndFirst) {
  EXPECT_TRUE(is_allowed(order::Setup{}, false));
  EXPECT_FALSE(is_allowed(order::Setup{}, true));
  EXPECT_FALSE(is_allowed(order::Begin{}, true));
  EXPECT_FALSE(is_allowed(order::Kill{}, false));
  EXPECT_TRUE(is_allowed(order::Kill{}, true));
}

}  // namespace
}  // namespace instep::channel
