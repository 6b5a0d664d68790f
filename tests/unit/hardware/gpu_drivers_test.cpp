#include <fmt/format.h>
#include <gmock/gmock.h>

#include "../fake_root.h"
#include "hardware/topology.h"

namespace instep::hardware {
namespace {

using testing::ElementsAre;
using Vendor = Gpu::Vendor;

// Stand-ins for the drivers' files. A device that is not there stands for one that a cgroup hides.
using GpuDrivers = FakeRoot;

TEST_F(GpuDrivers, NvidiasAreInTheOrderOfTheBusWhateverTheirDeviceFiles) {
  const auto describe = [&](const std::string& address, const char* uuid, int minor) {
    write("/proc/driver/nvidia/gpus/" + address + "/information",
          fmt::format("Model: \t\t A100\nGPU UUID: \t {}\nDevice Minor: \t {}\n", uuid, minor));
  };
  describe("0000:03:00.0", "GPU-aa", 1);
  describe("0000:c1:00.0", "GPU-bb", 0);
  const std::vector<Gpu> on_bus = {{Vendor::nvidia, "0000:c1:00.0", "", {1}},
                                   {Vendor::nvidia, "0000:41:00.0", "", {2}},  // has no driver
                                   {Vendor::nvidia, "0000:03:00.0", "", {3}}};
  EXPECT_TRUE(ask_gpu_drivers(on_bus, root).at(0).accessible);
  write("/dev/nvidiactl");
  write("/dev/nvidia0");
  EXPECT_THAT(ask_gpu_drivers(on_bus, root),
              ElementsAre(Gpu{Vendor::nvidia, "0000:03:00.0", "GPU-aa", {3}, false},
                          Gpu{Vendor::nvidia, "0000:c1:00.0", "GPU-bb", {1}, true}));
}

TEST_F(GpuDrivers, AmdsAreInTheOrderOfTheKernelsComputeNodes) {
  const std::string nodes = "/sys/class/kfd/kfd/topology/nodes/";
  const auto describe = [&](const char* node, int location, int minor) {
    write(nodes + node + "/properties",
          fmt::format("simd_count 440\nlocation_id {}\ndomain 0\ndrm_render_minor {}\n"
                      "unique_id 18446744073709551{}\n",
                      location, minor, minor));
  };
  write(nodes + "0/properties", "cpu_cores_count 64\nsimd_count 0\n");
  describe("1", 0x6300, 128);
  write(nodes + "2/gpu_id");
  describe("3", 0x0301, 130);
  write("/dev/dri/renderD130");
  EXPECT_THAT(
      ask_gpu_drivers(
          {{Vendor::amd, "0000:03:00.0", "", {3}}, {Vendor::amd, "0000:63:00.0", "", {0}}}, root),
      ElementsAre(Gpu{Vendor::amd, "0000:63:00.0", "GPU-fffffffffffffe18", {0}, false},
                  Gpu{Vendor::amd, "0000:03:00.0", "GPU-fffffffffffffe1a", {3}, true}));
}

TEST_F(GpuDrivers, IntelsCountOnceForEachTile) {
  for (const char* path :
       {"18:00.0/drm/renderD128/dev", "18:00.0/drm/card0/gt/gt0/id", "18:00.0/drm/card0/gt/gt1/id",
        "42:00.0/drm/renderD129/dev", "42:00.0/tile0/id"}) {
    write(std::string("/sys/bus/pci/devices/0000:") + path);
  }
  write("/dev/dri/renderD128");
  const Gpu first{Vendor::intel, "0000:18:00.0", "", {0}, true};
  const Gpu second{Vendor::intel, "0000:42:00.0", "", {1}, false};
  EXPECT_THAT(ask_gpu_drivers({first, second}, root), ElementsAre(first, first, second));
}

}  // namespace
}  // namespace instep::hardware
