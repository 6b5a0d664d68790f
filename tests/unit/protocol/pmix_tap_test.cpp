#include "pmi/protocol/pmix_tap.h"

#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "recording_host.h"

namespace instep::pmi {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

std::string pmix_message(const std::string& body) {
  return "\0\0\0\0\0\0\0e\0\0\0"s + static_cast<char>(body.size()) + "\0\0\0\0"s + body;
}

std::string pmix_greeting(const std::string& version, const std::string& store = "hash") {
  const std::string body =
      "native\0\0\0\0\2ab\0space\0\0\0\0\1"s + version + "\0v41\0\1"s + store + '\0';
  std::string header(16, '\1');
  const std::uint32_t length = body.size();
  std::memcpy(&header[8], &length, sizeof length);
  return header + body;
}

class TappedPmix : public testing::Test {
 protected:
  // Returns what reaches the server.
  std::string say(std::string_view bytes) {
    std::string passed;
    unread.append(bytes);
    while (const auto length = tap->length(unread, false)) {
      const Tap::Passage passage = tap->from_rank(unread.substr(0, *length));
      passed += passage.to_server;
      answers += passage.to_rank;
      unread.erase(0, *length);
    }
    return passed;
  }

  void connect(const std::string& greeting, const std::string& first_request = "\2\0"s) {
    host.reports.clear();
    tap.emplace(host, RankId{0, 1}, additions);
    ASSERT_EQ(say(greeting), greeting);
    tap->from_server("\0\0\0\0\0\0\0\7"s);
    ASSERT_EQ(say(pmix_message(first_request)), pmix_message(first_request));
  }

  RecordingHost host;
  PmixAdditions additions;
  std::optional<PmixTap> tap;
  std::string unread;
  std::string answers;
};

TEST_F(TappedPmix, WithholdsAnAbortWhereverTheStreamIsCut) {
  // The first request and MPI_Abort(300), as PMIx 4 and PMIx 3 pack them.
  for (const auto& bodies : {std::pair("\2\0"s, "\2\1\2\xd8\4"s),
                             std::pair("\0\0\0\1\0"s, "\0\0\0\1\1\0\0\0\1\0\0\1\x2c"s)}) {
    const std::string before = pmix_message(std::string(50, '\2'));
    const std::string stream = before + pmix_message(bodies.second + "a message of some length");
    for (std::size_t cut = 0; cut < stream.size(); ++cut) {
      connect(pmix_greeting("4.2.2"), bodies.first);
      const std::string first = say(stream.substr(0, cut));
      ASSERT_EQ(first + say(stream.substr(cut)), before);
      ASSERT_THAT(host.reports, ElementsAre("initialized 0.1", "aborted(300) 0.1"));
    }
  }
}

TEST_F(TappedPmix, FinalizesForARankThatDidNot) {
  connect(pmix_greeting("5.0.8"));
  EXPECT_EQ(tap->farewell(), pmix_message("\2\5"));
  EXPECT_TRUE(tap->awaits_farewell());
  tap->from_server(pmix_message("\2\0"s));
  EXPECT_FALSE(tap->awaits_farewell());

  connect(pmix_greeting("5.0.8"));
  say(pmix_message("\2\5"));
  EXPECT_THAT(host.reports, ElementsAre("initialized 0.1", "finalized 0.1"));
  EXPECT_EQ(tap->farewell(), "");
}

TEST_F(TappedPmix, PassesAnUntestedVersionOrEncodingWholeAndBlamesNobody) {
  additions.universe_size = 9;
  for (const auto& [version, request] :
       {std::pair("99.0.0", "\2\0"s), std::pair("4.2.2", "\7\7"s)}) {
    connect(pmix_greeting(version), request);
    EXPECT_EQ(say(pmix_message("\2\1\2\2")), pmix_message("\2\1\2\2"));
    EXPECT_EQ(tap->from_server(pmix_message("job")), pmix_message("job"));
    EXPECT_THAT(host.reports, ElementsAre("initialized 0.1", "finalized 0.1"));
  }
}

TEST_F(TappedPmix, BelievesNothingOfAClientThatTheServerHasNotAccepted) {
  tap.emplace(host, RankId{}, additions);
  say(pmix_greeting("4.2.2") + pmix_message("\2\0"s) + pmix_message("\2\1\2\2"));
  tap->from_server("\xff\xff\xff\xf0");
  say("");
  EXPECT_THAT(host.reports, testing::IsEmpty());
  tap.emplace(host, RankId{}, additions);
  EXPECT_THROW(say(std::string(1 << 17, '\x7f')), Error);
}

TEST_F(TappedPmix, AddsToTheJobsDescriptionOnlyWhereThatIsInTheStream) {
  additions.universe_size = 128;
  connect(pmix_greeting("4.2.2"));
  const std::string mended = tap->from_server(pmix_message("job"));
  EXPECT_THAT(mended, testing::HasSubstr("job\2\x1epmix.univ.size\0\x0e\x80\1"s));
  EXPECT_EQ(tap->length(mended, true), mended.size());
  connect(pmix_greeting("4.2.2", "ds21"));
  EXPECT_EQ(tap->from_server(pmix_message("job")), pmix_message("job"));
}

TEST_F(TappedPmix, TakesAndAnswersAHelpMessage) {
  connect(pmix_greeting("4.2.2"));
  const std::string packed =
      "\0\0\0\1\0\0\0\2f\0\0\0\0\1\0\0\0\2t\0\0\0\0\1\1\0\0\0\1\0\0\0\3hi\0"s;
  EXPECT_EQ(say(pmix_message("\2\x10\2\x1apmix.log.msg\0\0\x1b"s +
                             static_cast<char>(packed.size()) + packed)),
            "");
  EXPECT_EQ(answers, pmix_message("\2\0"s));
  EXPECT_THAT(host.reports, ElementsAre("initialized 0.1", "f / t: hi"));
}

TEST_F(TappedPmix, AnyOtherRequestPassesUnchanged) {
  std::mt19937 random(1);
  connect(pmix_greeting("4.2.2"));
  for (int round = 0; round < 500; ++round) {
    std::string body = "\2\x10pmix.log.msg\0"s;
    while (random() % 16 != 0 && body.size() < 100) body.push_back(static_cast<char>(random()));
    ASSERT_EQ(say(pmix_message(body)), pmix_message(body));
  }
}

}  // namespace
}  // namespace instep::pmi
