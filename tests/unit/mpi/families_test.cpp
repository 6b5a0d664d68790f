#include "mpi/families.h"

#include <gmock/gmock.h>

#include "mpi/launchers.h"

namespace instep::mpi {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;

constexpr Symbol mpich_marker{"MPIR_Err_create_code", true};
constexpr Symbol openmpi_marker{"ompi_mpi_init", true};

TEST(Families, OpenMpiGivesItsVersion) {
  const auto library = identify({{}, {openmpi_marker, {"ompi_version_string", true, "4.1.4\0"sv}}});
  EXPECT_EQ(title_of(library.value()), "Open MPI 4.1.4");
  EXPECT_EQ(library->major_version, 4);
  EXPECT_THAT(library->protocols, ElementsAre(Protocol::pmix));
}

TEST(Families, OpenMpiWithoutAVersionIsDatedByItsRuntime) {
  EXPECT_EQ(identify({{"libopen-rte.so.40"}, {openmpi_marker}})->major_version, 4);
  EXPECT_EQ(identify({{"libopen-pal.so.80"}, {openmpi_marker}})->major_version, 5);
}

TEST(Families, OpenMpi6IsKnownByTheLibraryThatItsBindingNeeds) {
  constexpr Symbol imported{"ompi_mpi_init", false};
  EXPECT_EQ(identify({{"libopen_mpi.so.40"}, {imported}}).value().family, Family::openmpi);
  EXPECT_FALSE(identify({{"libmpi.so.40"}, {imported}}));
  EXPECT_EQ(role_of("libopen_mpi.so.40"), Role::mpi);
}

TEST(Families, OnlyAnOldOpenMpiSpeaksSlurmsPmi) {
  EXPECT_THAT(identify({{"libopen-rte.so.40", "libpmi2.so.0"}, {openmpi_marker}})->protocols,
              ElementsAre(Protocol::pmix, Protocol::pmi));
  EXPECT_THAT(identify({{"libpmi2.so.0"}, {openmpi_marker}})->protocols,
              ElementsAre(Protocol::pmix));
}

TEST(Families, IntelIsNotTheMpichInsideIt) {
  const auto library = identify(
      {{},
       {mpich_marker, {"MPII_Version_string", true, "3.4a2"}, {"I_MPI_Check_image_status", true}},
       "Intel(R) MPI Library %s for Linux* OS\n\0"
       "2021.17\0next"sv});
  EXPECT_EQ(title_of(library.value()), "Intel MPI 2021.17");
  EXPECT_THAT(library->protocols, ElementsAre(Protocol::pmi, Protocol::pmix));
}

TEST(Families, OldReleasesAreKnownAsSuch) {
  const auto intel = [](std::string_view banner) {
    return identify({{}, {mpich_marker, {"I_MPI_Stats_init", true}}, banner}).value();
  };
  const MpiLibrary old = intel("Intel(R) MPI Library 2019 Update 6 for Linux* OS");
  EXPECT_EQ(title_of(old), "Intel MPI 2019.6");
  EXPECT_NE(why_too_old(old), "");
  EXPECT_NE(why_too_old(intel("Intel(R) MPI Library 5.1.3 for Linux* OS")), "");
  EXPECT_EQ(why_too_old(intel("Intel(R) MPI Library 2019 Update 7 for Linux* OS")), "");
  EXPECT_EQ(why_too_old(intel("Intel(R) MPI Library 2021.1 for Linux* OS")), "");
  EXPECT_EQ(why_too_old(intel("")), "");
  EXPECT_NE(why_too_old({Family::openmpi, 2, "2.1.6"}), "");
  EXPECT_EQ(why_too_old({Family::openmpi, 3, "3.0.0"}), "");
}

TEST(Families, CraysMpichIsKnownByItsFile) {
  for (const char* path : {"/opt/cray/pe/lib64/libmpi_gnu_123.so.12", "libmpi_cray.so.12",
                           "/opt/cray/pe/mpich/8.1.28/ofi/gnu/12.3/lib-abi-mpich/libmpi.so.12"})
    EXPECT_TRUE(is_crays(path)) << path;
  EXPECT_FALSE(is_crays("/opt/cray/pe/lib64/libmpifort_gnu_123.so.12"));
  EXPECT_FALSE(is_crays("/usr/lib/libmpi.so.12"));
}

TEST(Families, MvapichIsToldByItsBanner) {
  const auto family = [](std::string_view text) {
    return identify({{}, {mpich_marker}, text})->family;
  };
  EXPECT_EQ(family("PCI Version\0MVAPICH Version: %s"sv), Family::mvapich);
  EXPECT_EQ(family("MVAPICH2 Version      :"), Family::mvapich);
  EXPECT_EQ(family("as MVAPICH does\0MPICH Version: %s"sv), Family::mpich);
  EXPECT_EQ(family(""), Family::mpich);
}

TEST(Families, MpichSpeaksWhatItWasBuiltFor) {
  EXPECT_THAT(identify({{}, {mpich_marker}})->protocols, ElementsAre(Protocol::pmi));
  EXPECT_THAT(identify({{}, {mpich_marker, {"PMIx_Init"}}})->protocols,
              ElementsAre(Protocol::pmix));
  EXPECT_THAT(identify({{}, {mpich_marker, {"PMIx_Init"}, {"PMI_Init"}}})->protocols,
              ElementsAre(Protocol::pmi));
}

TEST(Families, ABindingThatImportsAMarkerIsNoMpi) {
  EXPECT_FALSE(identify({{}, {{"MPIR_Err_create_code", false}}}));
  EXPECT_FALSE(identify({}));
}

TEST(Families, NamesSayWhichLibrariesToOpen) {
  EXPECT_EQ(role_of("libc.so.6"), Role::system);
  EXPECT_EQ(role_of("/opt/lib/libmpi.so.40"), Role::mpi);
  EXPECT_EQ(role_of("libmpichfort.so.12"), Role::mpi);
  EXPECT_EQ(role_of("libpetsc.so.3"), Role::other);
  EXPECT_EQ(role_of("libcp2k.so"), Role::other);
}

TEST(Families, PkgConfigVersion) {
  EXPECT_EQ(pkg_config_version("Name: mpich\r\nVersion: 5.0.2\r\n"), "5.0.2");
  EXPECT_EQ(pkg_config_version("Name: mpich\n"), "");
}

TEST(Launchers, OpenMpi4And5DoNotShareOne) {
  EXPECT_FALSE(same_launcher(library_of_launcher("orterun"), library_of_launcher("prte")));
  EXPECT_TRUE(same_launcher(typical(Family::openmpi), library_of_launcher("prte")));
  EXPECT_FALSE(same_launcher(typical(Family::intel), library_of_launcher("mpiexec.hydra")));
  EXPECT_EQ(library_of_launcher("mpirun").family, Family::none);
}

}  // namespace
}  // namespace instep::mpi
