#include "mpi/interface_choice.h"

#include <gmock/gmock.h>

#include "mpi/parameter_files.h"

namespace instep::mpi {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Key;
using testing::Not;

NodeNetwork node_with_bridges() {
  return {{{"eth0", {"10.0.0.1"}, 1000},
           {"docker0", {"172.17.0.1"}, 10000},
           {"ib0", {"10.1.0.1"}, 100000},
           {"br0", {"10.2.0.1"}}},
          {"172.17.0.1"},
          {"mlx5_0:1"}};
}

TEST(InterfaceChoice, LeavesOutOnlyWhatAnotherNodeHasToo) {
  const InterfaceChoice choice = choose_interfaces(node_with_bridges(), Family::openmpi, {});
  EXPECT_EQ(choice.variables.at("OMPI_MCA_btl_tcp_if_include"), "eth0,ib0,br0");
  EXPECT_EQ(choice.variables.at("UCX_NET_DEVICES"), "mlx5_0:1,eth0,ib0,br0");
  EXPECT_EQ(choice.variables.at("FI_TCP_IFACE"), "ib0");
  EXPECT_EQ(choice.left_out, "docker0 (172.17.0.1)");
}

TEST(InterfaceChoice, LeavesAloneWhatAVariableOrAFileChose) {
  const InterfaceChoice choice = choose_interfaces(node_with_bridges(), Family::openmpi,
                                                   {{"OMPI_MCA_btl_tcp_if_exclude", "lo"},
                                                    {"UCX_NET_DEVICES", "all"},
                                                    {"I_MPI_HYDRA_IFACE", "eth0"}});
  EXPECT_THAT(choice.variables, testing::IsEmpty());
  EXPECT_EQ(choice.left_out, "");
}

TEST(InterfaceChoice, GivesNoLibraryAnothersVariables) {
  EXPECT_THAT(choose_interfaces(node_with_bridges(), Family::intel, {}).variables,
              Not(Contains(Key("OMPI_MCA_btl_tcp_if_include"))));
}

TEST(ParameterFiles, AreWhereTheLibraryWasInstalled) {
  const auto sites = [](const char* path, const Environment& environment = {}) {
    return parameter_files({.family = Family::openmpi, .path = path}, environment).front();
  };
  EXPECT_EQ(sites("/opt/o/bin/../lib64/libmpi.so.40"), "/opt/o/etc/openmpi-mca-params.conf");
  EXPECT_EQ(sites("/lib/x86_64-linux-gnu/libmpi.so.40"), "/etc/openmpi/openmpi-mca-params.conf");
  EXPECT_EQ(sites("/opt/o/lib/libmpi.so", {{"OPAL_PREFIX", "/p"}}),
            "/p/etc/openmpi-mca-params.conf");
  EXPECT_THAT(parameter_files({.family = Family::openmpi},
                              {{"HOME", "/h"}, {"OMPI_MCA_mca_base_param_files", "a,b"}}),
              ElementsAre("b", "a"));
}

}  // namespace
}  // namespace instep::mpi
