#include "mpirun/explain/transport.h"

#include <gmock/gmock.h>

namespace instep::explain {
namespace {

NodeTraffic over_tcp(const char* own, const char* peer, const char* why,
                     const char* state = "ACTIVE") {
  return {{{"mlx5_0:1", "InfiniBand", state}}, false, {{own, peer}}, why};
}

TEST(Transport, WarnsOnceWhenRanksHoldBothEndsOfAConnection) {
  TransportLog log;
  EXPECT_FALSE(log.observe("n1", over_tcp("1", "licences", "a")));
  EXPECT_FALSE(log.observe("n2", over_tcp("2", "licences", "b")));
  EXPECT_EQ(log.transport(), "");
  EXPECT_FALSE(log.observe("n1", over_tcp("1", "2", "a")));
  EXPECT_EQ(
      log.observe("n2", over_tcp("2", "1", "b")),
      "ranks on n1 and n2 talk over TCP, while the InfiniBand port mlx5_0:1 is idle; on n1, a");
  EXPECT_FALSE(log.observe("n2", over_tcp("2", "1", "b")));
  EXPECT_EQ(log.transport(), "TCP");
}

TEST(Transport, NeedsAnActivePortAndBothNodesWord) {
  const auto warning = [](const NodeTraffic& first, const NodeTraffic& second) {
    TransportLog log;
    log.observe("n1", first);
    return log.observe("n2", second).value_or("");
  };
  EXPECT_EQ(warning(over_tcp("1", "2", ""), over_tcp("2", "1", "b")), "");
  EXPECT_EQ(warning(over_tcp("1", "2", "a", "DOWN"), over_tcp("2", "1", "b", "DOWN")), "");
  EXPECT_THAT(warning(over_tcp("1", "2", "a"), over_tcp("2", "1", "b", "DOWN")),
              testing::EndsWith("on n2, b"));
}

TEST(Transport, IsTcpWithoutPortsAndElseWhatWasSeen) {
  TransportLog log;
  EXPECT_EQ(log.transport(), "TCP");
  NodeTraffic traffic = over_tcp("1", "2", "");
  traffic.uses_fabric = true;
  log.observe("n1", traffic);
  EXPECT_EQ(log.transport(), "InfiniBand");
  log.observe("n2", over_tcp("2", "1", ""));
  EXPECT_EQ(log.transport(), "InfiniBand and TCP");
}

}  // namespace
}  // namespace instep::explain
