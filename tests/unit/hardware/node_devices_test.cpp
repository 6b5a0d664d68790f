#include "../fake_root.h"
#include "hardware/fabric.h"

namespace instep::hardware {
namespace {

using NodeWithDevices = FakeRoot;

TEST_F(NodeWithDevices, AreAbsentOnlyWhereTheKernelSaysSo) {
  const auto kinds = [&] {
    const NodeDevices found = node_devices(root);
    return std::tuple(found.has_fabric, found.has_gpu, found.has_kernel_copy);
  };
  EXPECT_EQ(kinds(), std::tuple(true, true, true)) << "nothing can be seen";
  for (const char* path : {"/sys/class/net/lo", "/dev/null", "/dev/dri/card0"}) write(path);
  std::filesystem::create_directory(root + "/sys/class/infiniband");
  EXPECT_EQ(kinds(), std::tuple(false, false, false));
  write("/sys/class/cxi/cxi0");
  EXPECT_EQ(kinds(), std::tuple(true, false, false));
  for (const char* path : {"/dev/dri/renderD128", "/dev/xpmem"}) write(path);
  EXPECT_EQ(kinds(), std::tuple(true, true, true));
}

}  // namespace
}  // namespace instep::hardware
