#include <gmock/gmock.h>

#include "diagnose/summary/summary.h"

namespace instep::diagnose {
namespace {

NodeTraffic over_tcp(const char* own, const char* peer, bool has_device_open = false) {
  return {{{"mlx5_0:1", "InfiniBand", "ACTIVE"}}, has_device_open, {{own, peer}}};
}

TEST(Transport, IsTcpOnlyWhenRanksHoldBothEndsOfAConnection) {
  TransportLog log;
  log.observe("n1", over_tcp("1", "licences"));
  log.observe("n2", over_tcp("2", "licences"));
  EXPECT_EQ(log.transport().name, "");
  log.observe("n1", over_tcp("1", "2"));
  log.observe("n2", over_tcp("2", "1"));
  EXPECT_EQ(log.transport().name, "TCP");
  EXPECT_THAT(log.transport().text, testing::HasSubstr("port mlx5_0:1 is active"));
}

TEST(Transport, AnOpenDeviceIsNoProofOfTheFabric) {
  TransportLog log;
  EXPECT_EQ(log.transport().name, "TCP");
  log.observe("n1", over_tcp("1", "2", true));
  EXPECT_THAT(log.transport().text, testing::StartsWith("possibly the InfiniBand port"));
  log.observe("n2", over_tcp("2", "1", true));
  EXPECT_EQ(log.transport().name, "TCP");
}

}  // namespace
}  // namespace instep::diagnose
