#include "pmi/protocol/pmix_tap.h"

#include <gtest/gtest.h>

#include <cstring>

namespace instep::pmi {
namespace {

using namespace std::string_literals;

std::string pmix_message(const std::string& body) {
  return "\0\0\0\0\0\0\0e\0\0\0"s + static_cast<char>(body.size()) + "\0\0\0\0"s + body;
}

std::string pmix_greeting() {
  std::string greeting(16 + 40, '\1');
  const std::uint32_t length = 40;
  std::memcpy(&greeting[8], &length, sizeof length);
  return greeting;
}

TEST(PmixTap, WithholdsAnAbortWhereverTheStreamIsCut) {
  // The first request and MPI_Abort(300), as PMIx 4 and PMIx 3 pack them.
  for (const auto& bodies : {std::pair("\2\0"s, "\2\1\2\xd8\4"s),
                             std::pair("\0\0\0\1\0"s, "\0\0\0\1\1\0\0\0\1\0\0\1\x2c"s)}) {
    const std::string before =
        pmix_greeting() + pmix_message(bodies.first) + pmix_message(std::string(50, '\2'));
    const std::string stream = before + pmix_message(bodies.second + "a message of some length");
    for (std::size_t cut = 0; cut < stream.size(); ++cut) {
      PmixTap tap;
      std::string forwarded;
      const auto first = tap.feed(stream.substr(0, cut), forwarded);
      const auto second = tap.feed(stream.substr(cut), forwarded);
      ASSERT_EQ(first ? first : second, 300);
      ASSERT_EQ(forwarded, before);
    }
  }
}

TEST(PmixTap, FinalizesInTheClientsOwnEncoding) {
  PmixTap tap;
  std::string forwarded;
  tap.feed(pmix_greeting() + pmix_message("\2\0"s), forwarded);
  EXPECT_EQ(tap.state(), PmixTap::State::initialized);
  EXPECT_EQ(tap.finalize_message(), pmix_message("\2\5"));
  tap.feed(pmix_message("\2\5"), forwarded);
  EXPECT_EQ(tap.state(), PmixTap::State::finalized);
  EXPECT_EQ(tap.finalize_message(), "");
}

TEST(PmixTap, PassesWhatItDoesNotUnderstand) {
  const std::string stream = pmix_greeting() + pmix_message("\7\7\7") + pmix_message("\2\1\2\2");
  PmixTap tap;
  std::string forwarded;
  EXPECT_FALSE(tap.feed(stream, forwarded));
  EXPECT_EQ(forwarded, stream);
  EXPECT_EQ(tap.state(), PmixTap::State::unknown);
}

TEST(UniverseSize, IsMendedInPlaceOrElseHidden) {
  using namespace std::string_literals;
  const auto mended = [](int universe) {
    std::string bytes = "\x1epmix.univ.size\0\x02\x0e\x01\x02"s;
    mend_universe_size(bytes, {1, universe});
    return bytes;
  };
  EXPECT_EQ(mended(127), "\x1epmix.univ.size\0\x02\x0e\x7f\x02"s);
  EXPECT_EQ(mended(128), "\x1epmix.step.size\0\x02\x0e\x01\x02"s);
}

}  // namespace
}  // namespace instep::pmi
