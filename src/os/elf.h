#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "model/library.h"

struct Elf;

namespace instep::os {

// A program or shared library, mapped and never run. Only the pages that are asked about are read,
// and a damaged file reads as one that holds less. Views last as long as the object.
class ElfFile {
 public:
  struct Linkage {
    std::vector<std::string_view> needed;
    std::optional<std::string_view> rpath;
    std::optional<std::string_view> runpath;
  };

  enum class Table { dynamic, full };

  // None unless `path` is a regular file in the ELF format.
  static std::optional<ElfFile> open(const std::string& path);

  // Equal for files that can be loaded into one process.
  int architecture() const { return architecture_; }

  Linkage linkage() const;
  std::vector<Symbol> symbols(Table table, bool (*wanted)(std::string_view name)) const;

  // Each library's name with a version of symbols, such as GLIBC_2.34, that it must define.
  std::vector<std::pair<std::string_view, std::string_view>> needed_versions() const;
  bool lacks_version(std::string_view name) const;

  // Empty if there is no such section.
  std::string_view section(std::string_view name) const;

 private:
  ElfFile() = default;
  std::string_view section_bytes(std::size_t index) const;

  std::shared_ptr<Elf> elf_;
  std::string_view image_;
  int architecture_ = 0;
};

}  // namespace instep::os
