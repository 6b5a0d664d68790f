#include "os/elf.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>

#include "os/descriptor.h"

namespace instep::os {
namespace {

// Offsets and sizes come from the file, so none is trusted.
std::string_view slice(std::string_view bytes, std::size_t offset, std::size_t size) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view();
}

std::string_view string_at(std::string_view table, std::size_t offset) {
  const std::string_view rest = slice(table, offset, table.size());
  return rest.substr(0, rest.find('\0'));
}

// The entries of the first section of `type`, with its header; null if there is none.
Elf_Data* entries_of(Elf* elf, GElf_Word type, GElf_Shdr& header) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    if (gelf_getshdr(section, &header) != nullptr && header.sh_type == type) {
      return elf_getdata(section, nullptr);
    }
  }
  return nullptr;
}

// A list ends with a step of 0. In a damaged one, a huge step could lead back.
bool leads_on(GElf_Word step) { return step > 0 && step < 1 << 20; }

}  // namespace

std::optional<ElfFile> ElfFile::open(const std::string& path) {
  // Without O_NONBLOCK, a named pipe would hold us here.
  const Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!descriptor || fstat(descriptor.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  elf_version(EV_CURRENT);
  ElfFile file;
  file.elf_.reset(elf_begin(descriptor.get(), ELF_C_READ_MMAP, nullptr), elf_end);
  GElf_Ehdr header;
  if (gelf_getehdr(file.elf_.get(), &header) == nullptr) return std::nullopt;
  std::size_t size = 0;
  const char* image = elf_rawfile(file.elf_.get(), &size);
  if (image == nullptr) return std::nullopt;
  file.image_ = {image, size};
  file.architecture_ = header.e_machine << 8 | header.e_ident[EI_CLASS];
  return file;
}

std::string_view ElfFile::section_bytes(std::size_t index) const {
  GElf_Shdr header;
  if (gelf_getshdr(elf_getscn(elf_.get(), index), &header) == nullptr) return {};
  return header.sh_type == SHT_NOBITS ? "" : slice(image_, header.sh_offset, header.sh_size);
}

ElfFile::Linkage ElfFile::linkage() const {
  Linkage linkage;
  GElf_Shdr header;
  Elf_Data* entries = entries_of(elf_.get(), SHT_DYNAMIC, header);
  if (entries == nullptr) return linkage;
  const std::string_view strings = section_bytes(header.sh_link);
  GElf_Dyn entry;
  for (int i = 0; gelf_getdyn(entries, i, &entry) != nullptr && entry.d_tag != DT_NULL; ++i) {
    if (entry.d_tag == DT_NEEDED) linkage.needed.push_back(string_at(strings, entry.d_un.d_val));
    if (entry.d_tag == DT_RPATH) linkage.rpath = string_at(strings, entry.d_un.d_val);
    if (entry.d_tag == DT_RUNPATH) linkage.runpath = string_at(strings, entry.d_un.d_val);
  }
  return linkage;
}

std::vector<Symbol> ElfFile::symbols(Table table, bool (*wanted)(std::string_view)) const {
  std::vector<Symbol> found;
  GElf_Shdr header;
  Elf_Data* entries =
      entries_of(elf_.get(), table == Table::dynamic ? SHT_DYNSYM : SHT_SYMTAB, header);
  if (entries == nullptr) return found;
  const std::string_view strings = section_bytes(header.sh_link);
  GElf_Sym entry;
  for (int i = 0; gelf_getsym(entries, i, &entry) != nullptr; ++i) {
    const std::string_view name = string_at(strings, entry.st_name);
    if (!wanted(name)) continue;
    Symbol& symbol = found.emplace_back(Symbol{name, entry.st_shndx != SHN_UNDEF});
    GElf_Shdr home;
    if (symbol.defined && GELF_ST_TYPE(entry.st_info) == STT_OBJECT &&
        gelf_getshdr(elf_getscn(elf_.get(), entry.st_shndx), &home) != nullptr) {
      symbol.bytes =
          slice(section_bytes(entry.st_shndx), entry.st_value - home.sh_addr, entry.st_size);
    }
  }
  return found;
}

std::vector<std::pair<std::string_view, std::string_view>> ElfFile::needed_versions() const {
  std::vector<std::pair<std::string_view, std::string_view>> found;
  GElf_Shdr header{};
  Elf_Data* entries = entries_of(elf_.get(), SHT_GNU_verneed, header);
  const std::string_view strings = section_bytes(header.sh_link);
  GElf_Verneed library;
  GElf_Vernaux version;
  for (int at = 0; gelf_getverneed(entries, at, &library) != nullptr; at += library.vn_next) {
    for (int in = at + library.vn_aux; gelf_getvernaux(entries, in, &version) != nullptr;
         in += version.vna_next) {
      if ((version.vna_flags & VER_FLG_WEAK) == 0)
        found.emplace_back(string_at(strings, library.vn_file),
                           string_at(strings, version.vna_name));
      if (!leads_on(version.vna_next)) break;
    }
    if (!leads_on(library.vn_next)) break;
  }
  return found;
}

bool ElfFile::lacks_version(std::string_view name) const {
  // The loader takes a library that has no versions at all.
  return !section(".gnu.version_d").empty() &&
         section(".dynstr").find(std::string(name) + '\0') == std::string_view::npos;
}

std::string_view ElfFile::section(std::string_view name) const {
  std::size_t names_index = 0;
  if (elf_getshdrstrndx(elf_.get(), &names_index) != 0) return {};
  const std::string_view names = section_bytes(names_index);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) != nullptr && string_at(names, header.sh_name) == name) {
      return section_bytes(elf_ndxscn(section));
    }
  }
  return {};
}

}  // namespace instep::os
