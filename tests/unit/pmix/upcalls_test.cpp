
#include "wireup/pmix/upcalls.h"

#include <gmock/gmock.h>
#include <pmix_tool.h>
#include <poll.h>

#include <thread>

#include "../pmi/recording_host.h"
#include "wireup/pmix/info.h"

// libpmix does not free all that it allocates at its start. The sanitizer looks for this name.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() {
  return "leak:PMIx_tool_init\nleak:pmix_bfrops_base_value_load\n";
}

namespace instep::pmix {
namespace {

// Makes libpmix's calls as libpmix does: on another thread, with arguments that do not last.
class Upcalls : public testing::Test {
 public:
  template <typename Call>
  void from_library(Call call) {
    const std::jthread thread(call);
    pollfd watch{inbox.hand_off.descriptor(), POLLIN, 0};
    ASSERT_EQ(poll(&watch, 1, 30'000), 1);
    inbox.hand_off.run();
  }

  void publish(const std::string& bytes, pmix_persistence_t persistence) {
    from_library([&] {
      std::string copy = bytes;
      const pmix_byte_object_t object{copy.data(), copy.size()};
      InfoList info;
      info.add("port", &object, PMIX_BYTE_OBJECT);
      info.add(PMIX_PERSISTENCE, &persistence, PMIX_PERSIST);
      const auto done = [](pmix_status_t status, void* self) {
        static_cast<Upcalls*>(self)->published.push_back(status);
      };
      upcalls->publish(&rank, info.data(), info.size(), done, this);
    });
  }

  void look_up(bool wait) {
    from_library([&] {
      char key[] = "port";
      char* keys[] = {key, nullptr};
      InfoList info;
      info.add_flag(PMIX_WAIT, wait);
      info.add_u32(PMIX_TIMEOUT, 600);
      const auto done = [](pmix_status_t status, pmix_pdata_t* data, size_t, void* self) {
        static_cast<Upcalls*>(self)->found.push_back(
            status == PMIX_SUCCESS
                ? std::string(data->value.data.bo.bytes, data->value.data.bo.size)
                : "nothing");
      };
      upcalls->lookup(&rank, keys, info.data(), info.size(), done, this);
    });
  }

  // Packing a value takes a running library.
  static void SetUpTestSuite() {
    InfoList info;
    info.add_flag(PMIX_TOOL_DO_NOT_CONNECT);
    pmix_proc_t self{};
    ASSERT_EQ(PMIx_tool_init(&self, info.data(), info.size()), PMIX_SUCCESS);
  }
  static void TearDownTestSuite() { PMIx_tool_finalize(); }

  RecordingHost host{{{6}}};
  Inbox inbox{host, "launch", [](int /*seconds*/, const auto& /*work*/) {}};
  pmix_server_module_t* upcalls = upcalls_into(inbox);
  const pmix_proc_t rank{"launch@1", 5};
  std::vector<pmix_status_t> published;
  std::vector<std::string> found;
};

TEST_F(Upcalls, AnAbortNamesItsRankAndStatus) {
  from_library([&] { upcalls->abort(&rank, nullptr, 7, "", nullptr, 0, nullptr, nullptr); });
  EXPECT_THAT(host.reports, testing::ElementsAre("aborted(7) 0.5"));
}

TEST_F(Upcalls, ALookupWaitsForBytesThatAreReadOnce) {
  const std::string bytes("a\0b", 3);
  look_up(true);
  EXPECT_TRUE(found.empty());
  publish(bytes, PMIX_PERSIST_FIRST_READ);
  look_up(false);
  EXPECT_THAT(found, testing::ElementsAre(bytes, "nothing"));
}

TEST_F(Upcalls, AWaitingLookupTimesOut) {
  look_up(true);
  ASSERT_EQ(host.timers.count(600), 1U);
  host.timers.begin()->second();
  host.deliver();
  EXPECT_THAT(found, testing::ElementsAre("nothing"));
}

TEST_F(Upcalls, ANameStaysWithItsFirstPublisherUntilWithdrawn) {
  publish("first", PMIX_PERSIST_SESSION);
  publish("second", PMIX_PERSIST_SESSION);
  EXPECT_THAT(published, testing::ElementsAre(PMIX_SUCCESS, PMIX_ERR_DUPLICATE_KEY));
  look_up(false);
  from_library([&] {
    upcalls->unpublish(
        &rank, nullptr, nullptr, 0, [](pmix_status_t, void*) {}, nullptr);
  });
  look_up(false);
  EXPECT_THAT(found, testing::ElementsAre("first", "nothing"));
}

TEST_F(Upcalls, ASpawnCarriesTheParentsPortButNotItsRank) {
  std::vector<Program> asked;
  host.on_spawn = [&](const World& world) {
    asked = world.programs;
    return true;
  };
  from_library([&] {
    char words[][32] = {"./child", "x y", "OMPI_PARENT_PORT=1=2", "OMPI_COMM_WORLD_RANK=5", "/w"};
    char* argv[] = {words[0], words[1], nullptr};
    char* env[] = {words[2], words[3], nullptr};
    const pmix_app_t app{words[0], argv, env, words[4], 3};
    const auto done = [](pmix_status_t, char* child, void* self) {
      static_cast<Upcalls*>(self)->found.emplace_back(child);
    };
    upcalls->spawn(&rank, nullptr, 0, &app, 1, done, this);
  });
  EXPECT_THAT(found, testing::ElementsAre("launch@2"));
  const Program expected{3, {"./child", "x y"}, "/w", {}, {{"OMPI_PARENT_PORT", "1=2"}}};
  EXPECT_THAT(asked, testing::ElementsAre(expected));
}

}  // namespace
}  // namespace instep::pmix
