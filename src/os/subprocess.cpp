#include "os/subprocess.h"

#include <sys/prctl.h>

#include "model/text.h"
#include "os/files.h"
#include "os/report.h"
#include "os/streams.h"

namespace instep::os {
namespace {

std::string path_of_program(const std::string& name, const Environment& environment) {
  if (contains(name, '/')) return name;
  if (auto path = find_on_path(name, environment)) return std::move(*path);
  throw Error("there is no " + name + " on PATH", "run this on a node of the cluster");
}

}  // namespace

Subprocess::Subprocess(EventLoop& loop, Children& children, const Command& command,
                       const Environment& environment, const Options& options, Handlers handlers)
    : loop_(loop),
      children_(children),
      handlers_(std::move(handlers)),
      signal_when_left_(options.signal_when_left) {
  Link in = options.keeps_input_open
                ? pipe_to_child()
                : Link{{}, options.input.empty() ? open_null() : memory_file(options.input)};
  input_ = std::move(in.ours);
  Link out = pipe_from_child();
  Link err = pipe_from_child();
  ProcessSpec spec{
      path_of_program(command.argv.front(), environment),
      command.argv,
      &environment,
      {options.reads_our_input ? -1 : in.theirs.get(), out.theirs.get(), err.theirs.get()},
      options.own_group};
  std::vector<Descriptor> files;
  for (const std::string& text : command.files) {
    spec.descriptors.push_back(files.emplace_back(memory_file(text)).get());
  }
  spec.prepare = [&]() -> const char* {
    return prctl(PR_SET_PDEATHSIG, signal_when_left_) == 0 ? nullptr : "watch over";
  };
  pid_ = start_process(spec);
  children_.watch(pid_, [this](const Reaped& child) { end(child.ending); });
  if (is_tracing()) trace("process " + std::to_string(pid_) + " runs " + quote(command.argv));
  streams_[0].pipe = std::move(out.ours);
  streams_[1].pipe = std::move(err.ours);
  for (const bool is_err : {false, true}) hold(is_err, false);
}

Subprocess::~Subprocess() {
  send(signal_when_left_);
  children_.forget(pid_);
  for (const Stream& stream : streams_) loop_.forget(stream.pipe.get());
}

void Subprocess::send(int signal) const {
  if (pid_ > 0) kill(pid_, signal);
}

void Subprocess::hold(bool is_err, bool held) {
  Stream& stream = streams_[is_err ? 1 : 0];
  if (!stream.pipe || std::exchange(stream.held, held) == held) return;
  loop_.on_readable(
      stream.pipe.get(), held ? EventLoop::Callback() : [this, is_err] { read(is_err); });
}

bool Subprocess::read(bool is_err) {
  Stream& stream = streams_[is_err ? 1 : 0];
  char buffer[65536];
  const auto count = stream.pipe ? read_some(stream.pipe.get(), buffer) : std::nullopt;
  if (count == 0U) close(is_err);
  if (count.value_or(0) == 0) return false;
  std::string_view rest = stream.text.append(buffer, *count);
  if (!handlers_.line) return true;
  for (std::size_t end = 0; (end = rest.find('\n') + 1) != 0; rest.remove_prefix(end)) {
    handlers_.line(is_err, rest.substr(0, end));
  }
  stream.text.erase(0, stream.text.size() - rest.size());
  if (stream.text.size() > sizeof buffer) handlers_.line(is_err, std::exchange(stream.text, {}));
  return true;
}

void Subprocess::close(bool is_err) {
  Stream& stream = streams_[is_err ? 1 : 0];
  loop_.forget(stream.pipe.get());
  stream.pipe.close();
  if (handlers_.line && !stream.text.empty())
    handlers_.line(is_err, std::exchange(stream.text, {}));
}

void Subprocess::end(const Ending& ending) {
  trace("process " + std::to_string(std::exchange(pid_, 0)) + " has ended with status " +
        std::to_string(ending.status()));
  // What it leaves behind, such as a shared ssh connection, may hold the pipes for ever.
  constexpr int most_reads = 64;
  for (const bool is_err : {false, true}) {
    for (int reads = 0; reads < most_reads && read(is_err); ++reads) continue;
    close(is_err);
  }
  std::exchange(handlers_.ended, {})(ending.status());
}

bool run_until(EventLoop& loop, std::chrono::milliseconds patience,
               const std::function<bool()>& is_done) {
  // In short naps, since the clock runs on during a suspension.
  for (constexpr std::chrono::milliseconds nap(250); patience.count() > 0 && !is_done();
       patience -= nap) {
    const auto is_napping = std::make_shared<bool>(true);
    loop.after(nap, [is_napping] { *is_napping = false; });
    while (*is_napping && !is_done()) loop.run_once();
  }
  return is_done();
}

}  // namespace instep::os
