#include "mpi/families.h"

#include <cstring>

#include "model/family_traits.h"
#include "model/lists.h"
#include "model/text.h"

namespace instep::mpi {
namespace {

// The first match wins, so those built on MPICH come before it.
constexpr Family marked_families[] = {Family::openmpi, Family::intel, Family::mpich};

constexpr std::string_view intel_stem = "I_MPI_";
constexpr std::string_view client_symbols[] = {"PMIx_Init", "PMI_Init", "PMI2_Init"};

// How the names of libraries and symbols begin.
constexpr std::string_view mpi_prefixes =
    "libmpi. libmpi- libmpi_ libmpich libfmpich libmvapich libmpifort libmpicxx libmpigf libmpigc "
    "libopen_mpi.";
constexpr std::string_view system_prefixes =
    // The C library and the compilers' runtimes.
    "ld- ld64. libc. libm. libmvec. libdl. librt. libpthread. libutil. libresolv. libcrypt "
    "libgcc_s. libstdc++. libc++ libatomic. libgfortran. libquadmath. libgomp. libomp. libiomp5. "
    "libimf. libsvml. libintlc. libirng. libifcore libifport. "
    // Large or common, and free of MPI.
    "libz. libzstd. libbz2. liblzma. libssl. libcurl libxml2. libicu libselinux. libtinfo. "
    "libreadline. libpcre libX libGL libQt libav libblas. liblapack. libopenblas libmkl_ libcuda "
    "libcublas libcufft. libcusparse. libcusolver. libamdhip libpython libhwloc. libnuma. "
    // The insides of an MPI.
    "libopen-rte. libuct. libibverbs.";
constexpr std::string_view wire_up_prefixes =
    "libucs. libucp. libfabric. libopen-pal. libpmix. libpmi. libpmi2.";
constexpr std::string_view plain_prefixes =
    "ld- libc. libm. librt. libpthread. libgcc_s. libstdc++. libselinux.";
constexpr std::string_view starter_prefixes =
    "exec fexecve posix_spawn system popen wordexp syscall dlopen dlmopen";

const Symbol* find_symbol(const Binary& binary, std::string_view name, bool defined) {
  for (const Symbol& symbol : binary.symbols) {
    if (symbol.name == name && symbol.defined == defined) return &symbol;
  }
  return nullptr;
}

bool needs(const Binary& binary, std::string_view prefix) {
  return std::ranges::any_of(binary.needed,
                             [&](std::string_view name) { return name.starts_with(prefix); });
}

// As string_view::find, but several times faster on a megabyte.
std::size_t search(std::string_view bytes, std::string_view text, std::size_t from = 0) {
  if (from >= bytes.size()) return std::string_view::npos;
  const void* found = memmem(bytes.data() + from, bytes.size() - from, text.data(), text.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - bytes.data();
}

// Both libraries have one of these banners, so the search ends early.
bool is_mvapich(std::string_view constants) {
  constexpr std::string_view word = " Version";
  for (auto at = search(constants, word); at != std::string_view::npos;
       at = search(constants, word, at + 1)) {
    const std::string_view before = constants.substr(0, at);
    if (before.ends_with("MPICH")) return false;
    if (before.ends_with("MVAPICH") || before.ends_with("MVAPICH2") ||
        before.ends_with("MVAPICH-Plus")) {
      return true;
    }
  }
  return false;
}

// A release without the marker still has other symbols of its own.
bool is_early_intel(const Binary& binary) {
  return std::ranges::any_of(binary.symbols, [](const Symbol& symbol) {
    return symbol.defined && symbol.name.starts_with(intel_stem);
  });
}

std::string_view version_in(const Binary& binary, const FamilyTraits& row) {
  if (const Symbol* symbol = find_symbol(binary, row.version_symbol, true)) return symbol->bytes;
  if (row.version_banner.empty()) return {};
  if (const auto at = search(binary.constants, row.version_banner); at != std::string_view::npos) {
    const auto rest = binary.constants.substr(at + row.version_banner.size(), 64);
    return rest.substr(std::min(rest.find_first_not_of(std::string_view("\n\0", 2)), rest.size()));
  }
  // Older releases have the version inside the banner.
  const std::string_view start = row.version_banner.substr(0, row.version_banner.find('%'));
  for (auto at = search(binary.constants, start); at != std::string_view::npos;
       at = search(binary.constants, start, at + 1)) {
    const std::string_view rest = binary.constants.substr(at + start.size(), 64);
    if (!rest.empty() && rest[0] >= '0' && rest[0] <= '9') return rest;
  }
  return {};
}

}  // namespace

bool identifies_library(std::string_view symbol) {
  if (symbol.empty()) return false;
  for (const FamilyTraits& row : family_rows) {
    if (symbol == row.marker || symbol == row.version_symbol) return true;
  }
  return symbol.starts_with(intel_stem) || contains(client_symbols, symbol);
}

bool is_crays(std::string_view path) {
  constexpr std::string_view stems =
      "libmpi_cray libmpi_gnu libmpi_intel libmpi_aocc libmpi_amd. libmpi_nvidia";
  const std::string_view name = base_name(path);
  return starts_with_any(name, stems) ||
         (name.starts_with("libmpi.") && contains(path, "/cray/pe/"));
}

std::string why_too_old(const MpiLibrary& library) {
  const FamilyTraits& traits = traits_of(library.family);
  const auto numbers = split(library.version, ".");
  const std::pair version(library.major_version, numbers.size() < 2 ? 0 : to_int(numbers[1]));
  if (library.major_version == 0 || version >= traits.oldest) return {};
  return fmt::format("{} before {}.{} can be wired up only by its own launcher", traits.title,
                     traits.oldest.first, traits.oldest.second);
}

MpiLibrary typical(Family family) {
  MpiLibrary library{family};
  for (const Protocol protocol : traits_of(family).protocols) {
    if (protocol != Protocol::none) library.protocols.push_back(protocol);
  }
  return library;
}

void set_version(MpiLibrary& library, std::string_view version) {
  // Intel wrote 2019.6 as "2019 Update 6".
  constexpr std::string_view update = " Update ";
  if (const auto at = version.find_first_not_of("0123456789.");
      at != std::string_view::npos && version.substr(at).starts_with(update)) {
    return set_version(library, std::string(version).replace(at, update.size(), "."));
  }
  version = version.substr(0, version.find_first_not_of("0123456789.abcpr"));
  const auto major = to_integer(version.substr(0, version.find('.')));
  if (!major || *major > 9999) return;
  library.version = version;
  library.major_version = static_cast<int>(*major);
}

std::string_view pkg_config_version(std::string_view text) {
  for (const std::string_view line : split(text, "\r\n")) {
    const auto words = split(line, ": \t");
    if (words.size() == 2 && words[0] == "Version") return words[1];
  }
  return {};
}

std::optional<MpiLibrary> identify(const Binary& binary) {
  // Open MPI 6's libmpi is only the C binding of the library that defines the marker.
  const bool defined = !needs(binary, "libopen_mpi.");
  const auto* marked = std::ranges::find_if(marked_families, [&](Family each) {
    return find_symbol(binary, traits_of(each).marker, defined) != nullptr;
  });
  if (marked == std::end(marked_families)) return std::nullopt;
  const FamilyTraits* row = &traits_of(*marked != Family::mpich       ? *marked
                                       : is_early_intel(binary)       ? Family::intel
                                       : is_mvapich(binary.constants) ? Family::mvapich
                                                                      : Family::mpich);

  MpiLibrary library = typical(row->family);
  set_version(library, version_in(binary, *row));
  const auto imports = [&](std::string_view name) { return find_symbol(binary, name, false); };
  if (row->lineage == Lineage::open_mpi) {
    if (library.major_version == 0) library.major_version = needs(binary, "libopen-rte") ? 4 : 5;
    const bool has_pmi = needs(binary, "libpmi2.") || needs(binary, "libpmi.");
    if (library.major_version <= 4 && has_pmi) library.protocols.push_back(Protocol::pmi);
  } else if (!row->loads_pmi_library && imports("PMIx_Init") && !imports("PMI_Init") &&
             !imports("PMI2_Init")) {
    library.protocols = {Protocol::pmix};
  }
  return library;
}

bool can_mix(const MpiLibrary& first, const MpiLibrary& second) {
  const auto has_standard_abi = [](const MpiLibrary& library) {
    return contains(library.path, "/libmpi_abi.");
  };
  // Open MPI 6 has one library under both its interfaces.
  return traits_of(first.family).lineage == traits_of(second.family).lineage &&
         (has_standard_abi(first) == has_standard_abi(second) ||
          contains(second.path, "/libopen_mpi."));
}

Role role_of(std::string_view soname) {
  soname = base_name(soname);
  if (starts_with_any(soname, mpi_prefixes)) return Role::mpi;
  if (starts_with_any(soname, wire_up_prefixes)) return Role::wire_up;
  return starts_with_any(soname, system_prefixes) ? Role::system : Role::other;
}

bool is_plain_runtime(std::string_view soname) { return starts_with_any(soname, plain_prefixes); }

bool starts_other_code(std::string_view symbol) {
  return starts_with_any(symbol, starter_prefixes);
}

bool is_spawn_call(std::string_view symbol) {
  return lower(symbol.substr(0, 14)) == "mpi_comm_spawn";
}

std::vector<std::string_view> library_names(Family family) {
  if (family == Family::none) {
    return {"libmpi.so",      "libmpi.so.12", "libmpi.so.40",
            "libmpich.so.12", "libmpi.so.0",  "libmpi_abi.so.1"};
  }
  if (is_open_mpi(family)) return {"libmpi.so.40", "libmpi.so", "libmpi_abi.so.1"};
  return {"libmpi.so.12", "libmpich.so.12", "libmpi.so.0", "libmpi.so", "libmpi_abi.so.1"};
}

std::string title_of(const MpiLibrary& library) {
  std::string title(traits_of(library.family).title);
  if (!library.version.empty()) return title + " " + library.version;
  return library.major_version > 0 ? title + " " + std::to_string(library.major_version) : title;
}

}  // namespace instep::mpi
