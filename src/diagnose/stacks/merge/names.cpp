#include "diagnose/stacks/merge/names.h"

#include <cxxabi.h>

#include <cctype>
#include <cstdlib>
#include <memory>

#include "model/lists.h"
#include "model/text.h"

namespace instep::stacks {
namespace {

constexpr auto nowhere = std::string_view::npos;

// How the modules' names begin.
constexpr std::pair<Owner, std::string_view> module_prefixes[] = {
    {Owner::mpi, "libmpi. libmpi_ libmpich libmpifort libmpicxx libopen-pal mca_"},
    {Owner::gpu, "libcuda. libcudart libnccl libamdhip64 libhsa-runtime librccl"},
    {Owner::c_runtime, "libc.so libc-2 libpthread ld-linux [vdso"},
    {Owner::cxx_runtime, "libstdc++ libc++ libgcc_s libunwind"},
    {Owner::python, "python libpython MPI.cpython MPI.mpich. MPI.openmpi. MPI.abi3"},
};

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool remove_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

// "void a::B<int>::f<long>(int) const" becomes "a::B::f".
std::string without_types(std::string_view text) {
  constexpr std::string_view signs = "<>=!+-*/%&|^~,[]";
  std::string name;
  int depth = 0;
  while (!text.empty()) {
    if (depth == 0 && remove_prefix(text, "(anonymous namespace)::")) continue;
    if (depth == 0 && (name.empty() || name.back() == ':') && remove_prefix(text, "operator")) {
      const auto size = text.starts_with("()")  ? 2
                        : text.starts_with(' ') ? text.find_first_of("(<")
                                                : text.find_first_not_of(signs);
      name.append("operator").append(text.substr(0, size));
      text.remove_prefix(std::min(size, text.size()));
      remove_prefix(text, " ");
      continue;
    }
    if (depth == 0 && (remove_prefix(text, " const") || remove_prefix(text, " &"))) continue;
    const char c = text.front();
    text.remove_prefix(1);
    if (c == '<' || c == '(' || c == '[') {
      ++depth;
    } else if (c == '>' || c == ')' || c == ']') {
      depth = std::max(0, depth - 1);
    } else if (depth == 0 && c == ' ') {
      name.clear();  // that was the type of the result
    } else if (depth == 0 && c != '&') {
      name += c;
    }
  }
  return name;
}

std::string scoped(std::string_view module, std::string_view procedure) {
  return std::string(module).append("::").append(procedure);
}

std::string fortran_name(std::string_view symbol, bool is_fortran) {
  if (symbol == "MAIN__" || symbol == "_QQmain") return "MAIN";
  if (const auto at = symbol.find("_MOD_"); at != nowhere && at > 2 && symbol.starts_with("__"))
    return scoped(symbol.substr(2, at - 2), symbol.substr(at + 5));  // GNU
  if (const auto at = symbol.find('P'); at != nowhere && symbol.starts_with("_QM"))
    return scoped(symbol.substr(3, at - 3), symbol.substr(at + 1));  // LLVM
  if (const auto at = symbol.find("_mp_"); at != nowhere && remove_suffix(symbol, "_"))
    return scoped(symbol.substr(0, at), symbol.substr(std::min(at + 4, symbol.size())));  // Intel
  if (is_fortran) remove_suffix(symbol, "_");
  return std::string(symbol);
}

}  // namespace

std::string readable_name(std::string_view symbol, bool is_fortran) {
  const bool is_parallel_region = contains(symbol, "._omp_fn.");
  // A version, or the compiler's mark on a copy, such as .constprop.0.
  symbol = symbol.substr(0, symbol.find_first_of(".@", 1));
  const std::unique_ptr<char, void (*)(void*)> demangled(
      symbol.starts_with("_Z")
          ? abi::__cxa_demangle(std::string(symbol).c_str(), nullptr, nullptr, nullptr)
          : nullptr,
      std::free);
  return (demangled ? without_types(demangled.get()) : fortran_name(symbol, is_fortran)) +
         (is_parallel_region ? " (OpenMP region)" : "");
}

Owner owner_of(std::string_view module) {
  for (const auto& [owner, prefixes] : module_prefixes) {
    if (starts_with_any(module, prefixes)) return owner;
  }
  return Owner::user;
}

std::optional<std::string> mpi_call_of(const Frame& frame) {
  std::string name = frame.function;
  const auto is_upper = [&](std::size_t at) { return at < name.size() && std::isupper(name[at]); };
  // MPICH's entry points jump to these, and leave no frame of their own.
  if (name.starts_with("internal_") && is_upper(9) && owner_of(frame.module) == Owner::mpi)
    name.replace(0, 8, "MPI");
  // So does Open MPI's, to this one.
  if (is_among(name, "ompi_mpi_finalize MPII_Finalize")) return "MPI_Finalize";
  // The standard reserves C's spellings. Fortran's are also those of users' own procedures.
  const bool is_reserved = name.starts_with("PMPI_") || (name.starts_with("MPI_") && is_upper(4));
  if (!is_reserved && owner_of(frame.module) != Owner::mpi) return std::nullopt;
  name = lower(name);
  std::string_view call = name;
  while (remove_suffix(call, "_")) continue;
  const bool is_binding =
      remove_suffix(call, "_f08") || remove_suffix(call, "_f08ts") || remove_suffix(call, "_f");
  if (!remove_prefix(call, "p") && is_binding) remove_prefix(call, "o");
  const bool is_extension = remove_prefix(call, "mpix_");
  if ((!is_extension && !remove_prefix(call, "mpi_")) || call.empty()) return std::nullopt;
  return std::string(is_extension ? "MPIX_" : "MPI_")
      .append(1, static_cast<char>(std::toupper(call.front())))
      .append(call.substr(1));
}

bool waits_for_gpu(const Frame& frame) {
  const auto has = [&](std::string_view word) { return contains(frame.function, word); };
  return owner_of(frame.module) == Owner::gpu &&
         std::ranges::any_of(split("Synchronize Memcpy Free wait", " "), has);
}

std::string state_name(char letter) {
  constexpr std::pair<char, const char*> names[] = {{'R', "running"},  {'S', "sleeping"},
                                                    {'I', "sleeping"}, {'D', "in disk wait"},
                                                    {'T', "stopped"},  {'t', "in a debugger"}};
  for (const auto& [known, name] : names) {
    if (letter == known) return name;
  }
  return "ended";
}

}  // namespace instep::stacks
