// Reads functions, files and lines from symbols and DWARF.
#include "stacks/unwind/symbols.h"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>

#include "stacks/merge/names.h"

namespace instep::unwind {
namespace {

const char* text_attribute(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

Dwarf_Word number_attribute(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
  return number;
}

// libdw's own search needs .debug_aranges, which clang does not write.
Dwarf_Die* unit_holding(Dwfl_Module* module, Dwarf_Addr address, Dwarf_Addr& bias) {
  Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
  if (unit != nullptr && dwarf_haspc(unit, address - bias) == 1) return unit;
  for (unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    if (dwarf_haspc(unit, address - bias) == 1) break;
  }
  return unit;
}

bool is_fortran(Dwarf_Die* unit) {
  constexpr int languages[] = {DW_LANG_Fortran77, DW_LANG_Fortran90, DW_LANG_Fortran95,
                               DW_LANG_Fortran03, DW_LANG_Fortran08};
  return std::count(std::begin(languages), std::end(languages), dwarf_srclang(unit)) > 0;
}

// The inlined calls that hold an address, the outermost first.
bool find_inlined(Dwarf_Die* parent, Dwarf_Addr address, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  for (int end = dwarf_child(parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if (dwarf_haspc(&child, address) == 1) {
      if (tag == DW_TAG_inlined_subroutine) calls.push_back(child);
      find_inlined(&child, address, calls);
      return true;
    }
    const bool may_hold_functions =
        tag == DW_TAG_module || tag == DW_TAG_namespace || tag == DW_TAG_subprogram;
    if (may_hold_functions && find_inlined(&child, address, calls)) return true;
  }
  return false;
}

void add_source(Dwarf_Die* unit, Dwarf_Addr address, std::vector<Frame>& frames) {
  std::vector<Dwarf_Die> calls;
  find_inlined(unit, address, calls);
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit, &files, nullptr);
  for (Dwarf_Die& call : calls) {
    if (const char* file =
            dwarf_filesrc(files, number_attribute(&call, DW_AT_call_file), nullptr, nullptr)) {
      frames.back().file = file;
      frames.back().line = static_cast<int>(number_attribute(&call, DW_AT_call_line));
    }
    const char* name = text_attribute(&call, DW_AT_linkage_name);
    if (name == nullptr) name = text_attribute(&call, DW_AT_name);
    frames.push_back(
        {.function = stacks::readable_name(name ? name : "(inlined)", is_fortran(unit)),
         .module = frames.back().module});
  }
  Dwarf_Line* line = dwarf_getsrc_die(unit, address);
  if (const char* file = dwarf_linesrc(line, nullptr, nullptr)) {
    frames.back().file = file;
    dwarf_lineno(line, &frames.back().line);
  }
}

}  // namespace

std::string base_name(std::string_view path) {
  constexpr std::string_view mark = " (deleted)";
  if (path.ends_with(mark)) path.remove_suffix(mark.size());
  return std::string(path.substr(path.rfind('/') + 1));
}

std::vector<Frame> frames_at(Dwfl_Module* module, Dwarf_Addr address) {
  Dwarf_Addr bias = 0;
  Frame frame{.module = base_name(dwfl_module_info(module, nullptr, &bias, nullptr, nullptr,
                                                   nullptr, nullptr, nullptr))};
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* name =
      dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
  // In a stripped file libdw offers the nearest label without a size, which is another function's.
  if (name == nullptr || offset >= symbol.st_size) {
    dwfl_module_getelf(module, &bias);
    frame.offset = address - bias;
    return {frame};
  }
  const bool is_users = stacks::owner_of(frame.module) == stacks::Owner::user;
  Dwarf_Die* unit = is_users ? unit_holding(module, address, bias) : nullptr;
  frame.function = stacks::readable_name(name, unit != nullptr && is_fortran(unit));
  std::vector<Frame> frames{frame};
  if (unit != nullptr) add_source(unit, address - bias, frames);
  return frames;
}

}  // namespace instep::unwind
