#include "model/orders.h"

#include <algorithm>
#include <type_traits>

#include "model/error.h"
#include "model/text.h"

namespace instep {
namespace {

// Each of these lists a type's members once, for both the writer and the reader below.
void members(auto& visit, Parts& v) { visit(v.level, v.count); }
void members(auto& visit, CoreChoice& v) { visit(v.package, v.cores); }
void members(auto& visit, MemoryPolicy& v) { visit(v.kind, v.numa_nodes); }
void members(auto& visit, RankRange& v) { visit(v.first, v.last); }
void members(auto& visit, Layout::Run& v) { visit(v.first_node, v.nodes, v.ranks_each, v.rounds); }
void members(auto& visit, std::pair<int, std::vector<CoreChoice>>& v) { visit(v.first, v.second); }
void members(auto& visit, Binding& v) {
  visit(v.unbound, v.bind_to, v.map_by, v.ranks_per_part, v.rank_by, v.rank_by_fill,
        v.cpus_per_rank, v.hwthreads_as_cpus, v.overload_allowed, v.if_supported, v.cpu_list,
        v.cpu_list_ordered, v.cpus_by_local_rank, v.cores_by_rank, v.memory, v.report);
}

void for_each_order(Orders& v, auto visit) {
  visit("--role", v.role);
  visit("--family", v.family);
  visit("--version", v.library_version);
  visit("--dialect", v.dialect);
  visit("--protocol", v.protocol);
  visit("--layout", v.layout);
  visit("--universe", v.universe_size);
  visit("--oversubscribed", v.oversubscribed);
  visit("--binding", v.binding);
  visit("--cpus", v.cpus);
  visit("--cpus-per-rank", v.cpus_per_rank);
  visit("--gpus-per-rank", v.gpus_per_rank);
  visit("--input", v.input_ranks);
  visit("--merge", v.merge_err_into_out);
  visit("--in-job", v.in_job);
  visit("--signalled-by-slurm", v.slurm_signals_every_process);
  visit("--grace", v.grace_seconds);
}

Error bad_orders() {
  return Error("the rank helper cannot read its orders",
               "it is not meant to be run by hand; check that all nodes have the same instep");
}

// Turns values into numbers with commas between, or back. A list starts with its length.
class NumberCodec {
 public:
  NumberCodec() = default;
  explicit NumberCodec(std::string_view text) : reading_(true), numbers_(split(text, ",")) {}

  void operator()(auto&... values) { (code(values), ...); }
  const std::string& text() const { return text_; }

 private:
  template <typename Value>
  void code(Value& value) {
    if constexpr (std::is_class_v<Value>) {
      members(*this, value);
    } else if (reading_) {
      const auto number = next_ < numbers_.size() ? to_integer(numbers_[next_++]) : std::nullopt;
      if (!number) throw bad_orders();
      value = static_cast<Value>(*number);
    } else {
      text_.append(text_.empty() ? "" : ",").append(std::to_string(static_cast<long long>(value)));
    }
  }

  template <typename Value>
  void code(std::vector<Value>& values) {
    std::size_t size = values.size();
    code(size);
    if (reading_ && size > numbers_.size()) throw bad_orders();
    values.resize(size);
    for (Value& value : values) code(value);
  }

  template <typename Value>
  void code(std::optional<Value>& value) {
    bool present = value.has_value();
    code(present);
    if (present && !value) value.emplace();
    if (present) code(*value);
  }

  void code(std::map<int, std::vector<CoreChoice>>& map) {
    std::vector<std::pair<int, std::vector<CoreChoice>>> list(map.begin(), map.end());
    code(list);
    map = {list.begin(), list.end()};
  }

  void code(Layout& layout) {
    std::vector<Layout::Run> runs = layout.runs();
    code(runs);
    layout = {};
    for (const Layout::Run& run : runs) layout.append(run);
  }

  bool reading_ = false;
  std::vector<std::string_view> numbers_;
  std::size_t next_ = 0;
  std::string text_;
};

// srun and the libraries' launchers split their command at a lone colon, so a program's own gets a
// backslash, as does any word that could be taken for one so marked.
bool needs_mark(std::string_view word) {
  return word.ends_with(':') && word.find_first_not_of('\\') == word.size() - 1;
}

void write_program(const Program& program, bool is_last, std::vector<std::string>& words) {
  words.push_back("--count=" + std::to_string(program.count));
  if (!program.directory.empty()) words.push_back("--directory=" + program.directory);
  if (program.umask >= 0) words.push_back("--umask=" + std::to_string(program.umask));
  for (const std::string& directory : program.search_path) words.push_back("--path=" + directory);
  for (const Variable& variable : program.variables) {
    words.push_back("--set=" + variable.name + (variable.value ? "=" + *variable.value : ""));
  }
  if (program.inheritance.mode == Inheritance::Mode::only_names) words.emplace_back("--only-names");
  for (const std::string& name : program.inheritance.names) words.push_back("--name=" + name);
  words.push_back(is_last ? "--" : "--words=" + std::to_string(program.argv.size()));
  for (const std::string& word : program.argv)
    words.push_back(needs_mark(word) ? "\\" + word : word);
}

int number_in_orders(std::string_view text) {
  int number = 0;
  NumberCodec{text}(number);
  return number;
}

bool read_program_order(std::string_view key, const std::string& value, Program& program) {
  if (key == "--count") {
    program.count = number_in_orders(value);
  } else if (key == "--directory") {
    program.directory = value;
  } else if (key == "--umask") {
    program.umask = number_in_orders(value);
  } else if (key == "--path") {
    program.search_path.push_back(value);
  } else if (key == "--set") {
    const auto equals = value.find('=');
    program.variables.push_back({value.substr(0, equals), {}});
    if (equals != std::string::npos) program.variables.back().value = value.substr(equals + 1);
  } else if (key == "--only-names") {
    program.inheritance.mode = Inheritance::Mode::only_names;
  } else if (key == "--name") {
    program.inheritance.names.push_back(value);
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::vector<std::string> to_words(const Orders& orders) {
  const auto settings_of = [](Orders copy) {
    std::vector<std::string> words;
    for_each_order(copy, [&](const char* key, auto& value) {
      NumberCodec codec;
      codec(value);
      words.push_back(key + ("=" + codec.text()));
    });
    return words;
  };
  std::vector<std::string> words = settings_of(orders);
  const std::vector<std::string> defaults = settings_of({});
  std::erase_if(words, [&](const std::string& word) {
    return std::find(defaults.begin(), defaults.end(), word) != defaults.end();
  });
  for (const Program& program : orders.programs) {
    write_program(program, &program == &orders.programs.back(), words);
  }
  return words;
}

Orders orders_from_words(const std::vector<std::string>& words) {
  Orders orders;
  Program program;
  for (std::size_t next = 0; next < words.size();) {
    const std::string_view word = words[next++];
    const std::string_view key = word.substr(0, word.find('='));
    const std::string value(word.substr(std::min(key.size() + 1, word.size())));
    if (key == "--" || key == "--words") {
      const std::size_t left = words.size() - next;
      const std::size_t count = key == "--" ? left : number_in_orders(value);
      if (count == 0 || count > left) throw bad_orders();
      for (const std::size_t end = next + count; next < end; ++next) {
        program.argv.push_back(words[next].substr(needs_mark(words[next]) ? 1 : 0));
      }
      orders.programs.push_back(std::exchange(program, {}));
      continue;
    }
    bool known = read_program_order(key, value, program);
    for_each_order(orders, [&](std::string_view name, auto& member) {
      if (name != key) return;
      NumberCodec{value}(member);
      known = true;
    });
    if (!known) throw bad_orders();
  }
  if (orders.programs.empty()) throw bad_orders();
  return orders;
}

}  // namespace instep
