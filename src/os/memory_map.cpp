#include "os/memory_map.h"

#include <algorithm>
#include <charconv>

#include "model/text.h"
#include "os/process_tree.h"

namespace instep::os {

MemoryMap memory_map_of(int pid) {
  constexpr std::string_view deleted = " (deleted)";
  const std::string text = process_file(pid, "maps");
  MemoryMap map;
  for (const std::string_view line : split(text, "\n")) {
    // "START-END rw-p OFFSET DEVICE INODE NAME"
    const std::string_view rest = line.substr(line.find(' ') + 1);
    std::string_view name = line.substr(std::min(line.find_first_of("/["), line.size()));
    const bool is_deleted = name.ends_with(deleted);
    if (is_deleted) name.remove_suffix(deleted.size());
    map.push_back({hexadecimal(line), hexadecimal(line.substr(line.find('-') + 1)), rest[1] == 'w',
                   rest[2] == 'x', hexadecimal(rest.substr(5)), std::string(name), is_deleted,
                   std::string(line)});
  }
  return map;
}

const Mapping* mapping_at(const MemoryMap& map, std::uint64_t address) {
  const auto found = std::ranges::upper_bound(map, address, {}, &Mapping::end);
  return found != map.end() && found->start <= address ? &*found : nullptr;
}

std::uint64_t hexadecimal(std::string_view text) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  std::uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, 16);
  return value;
}

}  // namespace instep::os
