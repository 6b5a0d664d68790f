#include "mpi/idle_fabric.h"

#include <gmock/gmock.h>

namespace instep::mpi {
namespace {

using testing::HasSubstr;

RankOverTcp rank_with(Environment environment) {
  return {.ports = {{"mlx5_0:1", "InfiniBand", "ACTIVE"}},
          .environment = std::move(environment),
          .maps = "/l/libmpi.so\n/l/libopen-pal.so\n/l/libucp.so\n/l/libibverbs.so\n"};
}

TEST(IdleFabric, IsNoNewsToThoseWhoAskedForTcp) {
  for (const auto& [name, value] : Environment{{"OMPI_MCA_btl", "self,vader,tcp"},
                                               {"UCX_TLS", "TCP,sm"},
                                               {"FI_PROVIDER", "tcp;ofi_rxm"},
                                               {"I_MPI_OFI_PROVIDER", "sockets"},
                                               {"I_MPI_FABRICS", "shm:tcp"}}) {
    EXPECT_EQ(why_fabric_is_idle(rank_with({{name, value}, {"OMPI_MCA_pml", "ob1"}})), "") << name;
  }
}

TEST(IdleFabric, IsLaidToAVariableOnlyIfItLeavesTheFabricOut) {
  const auto reason = [](const char* name, const char* value) {
    return why_fabric_is_idle(rank_with({{name, value}}));
  };
  EXPECT_THAT(reason("UCX_NET_DEVICES", "eth0"), HasSubstr("UCX_NET_DEVICES=eth0 keeps"));
  EXPECT_THAT(reason("UCX_NET_DEVICES", "mlx4_0:1"), HasSubstr("UCX_NET_DEVICES"));
  EXPECT_THAT(reason("UCX_TLS", "^ib"), HasSubstr("UCX_TLS"));
  EXPECT_THAT(reason("OMPI_MCA_pml", "ob1"), HasSubstr("OMPI_MCA_pml=ob1"));
  for (const auto& [name, value] : Environment{{"UCX_NET_DEVICES", "mlx5_0:1,eth0"},
                                               {"UCX_TLS", "rc_x,tcp"},
                                               {"OMPI_MCA_btl", "^tcp"},
                                               {"OMPI_MCA_pml", ""},
                                               {"FI_PROVIDER", "^verbs"}}) {
    EXPECT_THAT(reason(name.c_str(), value.c_str()), HasSubstr("passed the port over")) << name;
  }
}

TEST(IdleFabric, ReadsOpenMpisFilesInOrder) {
  RankOverTcp rank = rank_with({});
  rank.parameter_files = {{"/site", "# btl = tcp\r\n\tpml=^ucx\r\n"}};
  EXPECT_THAT(why_fabric_is_idle(rank), HasSubstr("\"pml = ^ucx\" in /site keeps"));
  rank.parameter_files.push_back({"/user", "btl = \"self, tcp\"\n"});
  EXPECT_EQ(why_fabric_is_idle(rank), "");
  rank.environment["OMPI_MCA_btl"] = "openib,tcp";
  EXPECT_NE(why_fabric_is_idle(rank), "");
}

TEST(IdleFabric, GivesTheSurestReasonFirst) {
  RankOverTcp rank = rank_with({});
  rank.locked_bytes = 65536;
  EXPECT_THAT(why_fabric_is_idle(rank), HasSubstr("limited to 64 KiB"));
  rank.maps = "/l/libmpi.so";
  EXPECT_THAT(why_fabric_is_idle(rank), HasSubstr("built without"));
  rank.device_trouble = "uverbs0: Permission denied";
  EXPECT_THAT(why_fabric_is_idle(rank), HasSubstr("Permission denied"));
  rank.ports[0].state = "DOWN";
  EXPECT_THAT(why_fabric_is_idle(rank), HasSubstr("mlx5_0:1 is DOWN"));
}

}  // namespace
}  // namespace instep::mpi
