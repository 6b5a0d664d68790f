#include "mpi/loader.h"

#include <cstdint>
#include <cstring>

namespace instep::mpi {
namespace {

// glibc's format since 2.2. Until 2.32 a copy in an older one comes first in the file.
struct CacheHeader {
  char magic[20];
  std::uint32_t entries;
  std::uint32_t unused[6];
};

struct CacheEntry {
  std::uint32_t flags;
  std::uint32_t soname;  // offsets from the header
  std::uint32_t path;
  std::uint32_t unused[3];
};

std::string_view cache_string(std::string_view cache, std::size_t offset) {
  if (offset >= cache.size()) return {};
  return cache.substr(offset, cache.find('\0', offset) - offset);
}

}  // namespace

std::vector<std::string> search_directories(std::string_view list, std::string_view origin) {
  std::vector<std::string> directories;
  if (list.empty()) return directories;
  for (std::size_t end = 0; end != std::string_view::npos; list.remove_prefix(end + 1)) {
    end = list.find_first_of(":;");
    std::string& directory = directories.emplace_back(list.substr(0, end));
    if (directory.empty()) directory.push_back('.');
    for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
      if (directory.starts_with(token)) {
        directory = std::string(origin).append(directory, token.size());
      }
    }
  }
  return directories;
}

std::vector<std::string> cached_paths(std::string_view cache, std::string_view soname) {
  std::vector<std::string> paths;
  const auto start = cache.find("glibc-ld.so.cache1.1");
  if (start == std::string_view::npos || cache.size() - start < sizeof(CacheHeader)) return paths;
  cache.remove_prefix(start);
  CacheHeader header{};
  std::memcpy(&header, cache.data(), sizeof header);
  std::string_view rest = cache.substr(sizeof header);
  for (CacheEntry entry{}; header.entries-- > 0 && rest.size() >= sizeof entry;
       rest.remove_prefix(sizeof entry)) {
    std::memcpy(&entry, rest.data(), sizeof entry);
    if (cache_string(cache, entry.soname) == soname) {
      paths.emplace_back(cache_string(cache, entry.path));
    }
  }
  return paths;
}

}  // namespace instep::mpi
