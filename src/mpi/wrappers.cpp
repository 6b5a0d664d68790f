#include "mpi/wrappers.h"

#include <algorithm>

#include "model/text.h"

namespace instep::mpi {
namespace {

constexpr int until_dashes = -1;

struct WrapperRow {
  std::string_view names;
  std::string_view valued_options;  // those whose value may be the next word
  int operands = 0;                 // words before the command that are not options
};

constexpr WrapperRow wrapper_rows[] = {
    {"env", "-u --unset -C --chdir -a --argv0"},
    {"time", "-f --format -o --output"},
    {"timeout", "-s --signal -k --kill-after", 1},
    {"nice", "-n --adjustment"},
    {"ionice", "-c --class -n --classdata"},
    {"chrt", "-T -P -D", 1},
    {"nohup setsid unbuffer valgrind", ""},
    {"prlimit heaptrack", "-o --output"},
    {"stdbuf", "-i -o -e --input --output --error"},
    {"taskset", "", 1},
    {"numactl",
     "-i -m -N -C -p -P --interleave --membind --cpunodebind --physcpubind --preferred "
     "--preferred-many"},
    {"hwloc-bind rocprofv3 vtune", "", until_dashes},
    {"likwid-pin", "-c -C -s -V"},
    {"likwid-perfctr", "-c -C -g -o -t -s -V"},
    {"gdb cuda-gdb rocgdb",
     "-ex -x -iex -ix -cd -d -s -tty -eval-command -command --ex --eval-command --command"},
    {"xterm", "-T -title -geometry -display -fa -fs -bg -fg"},
    {"strace", "-a -b -e -E -I -o -O -P -s -S -u -U -X"},
    {"ltrace", "-a -A -e -F -l -n -o -s -u -x"},
    {"perf", "-e --event -o --output -F --freq -c -C -r -x -m -M -I -D -j --call-graph", 1},
    {"nsys", "-o --output -t --trace -f --force-overwrite -s --sample -c -d -y -e -w", 1},
    {"ncu", "-o --export -k -c -s --set --metrics --section --target-processes"},
    {"compute-sanitizer", "--tool --log-file --leak-check"},
    {"rocprof", "-i -o -d -m --timestamp --basenames"},
    {"hpcrun", "-e --event -o --output"},
    {"tau_exec", "-T"},
};

// Applies one of env's options, or one of its NAME=value words.
void note_env_change(std::string_view word, std::string_view value, Wrapped& wrapped) {
  if (word == "-u" || word == "--unset") wrapped.variables.push_back({std::string(value)});
  if (word == "-C" || word == "--chdir") wrapped.directory = value;
  if (word == "-i" || word == "-" || word == "--ignore-environment") {
    for (const char* name : {"PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH"}) {
      wrapped.variables.push_back({name});
    }
  }
  if (!word.starts_with('-')) wrapped.variables.push_back({std::string(word), std::string(value)});
}

}  // namespace

std::optional<Wrapped> unwrap(const std::vector<std::string>& argv) {
  if (argv.empty()) return std::nullopt;
  const auto name = base_name(argv[0]);
  const auto* row =
      std::ranges::find_if(wrapper_rows, [&](auto& each) { return is_among(name, each.names); });
  if (row == std::end(wrapper_rows)) return std::nullopt;

  Wrapped wrapped;
  int operands = row->operands;
  for (auto word = argv.begin() + 1; word != argv.end(); ++word) {
    const std::string_view text = *word;
    const auto equals = text.find('=');
    if (operands == until_dashes) {
      if (text == "--") operands = 0;
    } else if (is_among(text, row->valued_options)) {
      if (++word == argv.end()) break;
      if (name == "env") note_env_change(text, *word, wrapped);
    } else if (text.starts_with('-') || (name == "env" && equals != std::string_view::npos)) {
      if (name == "env") note_env_change(text.substr(0, equals), text.substr(equals + 1), wrapped);
    } else if (operands-- == 0) {
      wrapped.argv.assign(word, argv.end());
      return wrapped;
    }
  }
  return std::nullopt;
}

bool is_interactive_debugger(const std::vector<std::string>& argv) {
  const std::string_view name = base_name(argv.front());
  const auto own_end =
      std::ranges::find_if(argv, [](auto& word) { return is_among(word, "--args -args --"); });
  const auto is_batch = [](const std::string& word) {
    return word.starts_with("-batch") || word.starts_with("--batch");
  };
  return is_among(name, "gdb cuda-gdb rocgdb gdb-oneapi lldb") &&
         std::none_of(argv.begin(), own_end, is_batch);
}

std::vector<std::string> interpreter_of(std::string_view head) {
  if (!head.starts_with("#!")) return {};
  head.remove_prefix(2);
  const auto words = split(head.substr(0, head.find('\n')), " \t\r");
  return {words.begin(), words.end()};
}

}  // namespace instep::mpi
