// Starts a program as a child or an orphan, and follows its output and its end through the loop.
#include "os/subprocess.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "model/text.h"
#include "os/files.h"
#include "os/streams.h"
#include "os/trace.h"

namespace instep::os {
namespace {

std::string path_of_program(const std::string& name, const Environment& environment) {
  if (name.find('/') != std::string::npos) return name;
  if (auto path = find_on_path(name, environment)) return std::move(*path);
  throw Error("there is no " + name + " on PATH", "run this on a node of the cluster");
}

void tell(int reports, const Ending& ending) {
  write_all(reports, {reinterpret_cast<const char*>(&ending), sizeof ending});
}

Ending hear(int reports, const Ending& if_silent) {
  Ending ending;
  ssize_t count = 0;
  while ((count = ::read(reports, &ending, sizeof ending)) < 0 && errno == EINTR) continue;
  return count == sizeof ending ? ending : if_silent;
}

// The orphan's parent. It reports a pair of the process id and an error's code, then the ending.
[[noreturn]] void keep_orphan(const ProcessSpec& spec, int reports) {
  try {
    setpgid(0, 0);
    // A signal that is sent to mpirun by name must not reach this copy of it.
    prctl(PR_SET_NAME, "instep-keeper");
    const int pid = start_process(spec);
    for (const std::string& name : list_directory("/proc/self/fd")) {
      if (const auto descriptor = to_integer(name); descriptor != reports)
        ::close(static_cast<int>(*descriptor));
    }
    tell(reports, {pid});
    tell(reports, wait_for(pid));
  } catch (const StartError& error) {
    tell(reports, {0, error.code()});
  }
  _exit(0);
}

}  // namespace

Subprocess::Subprocess(EventLoop& loop, Children& children, const Command& command,
                       const Environment& environment, const Manner& manner, Handlers handlers)
    : loop_(loop),
      children_(children),
      handlers_(std::move(handlers)),
      signal_when_left_(manner.signal_when_left) {
  const Descriptor input = manner.input.empty() ? open_null() : memory_file(manner.input);
  Link out = pipe_from_child();
  Link err = pipe_from_child();
  ProcessSpec spec{path_of_program(command.argv.front(), environment),
                   command.argv,
                   &environment,
                   {manner.reads_our_input ? -1 : input.get(), out.theirs.get(), err.theirs.get()},
                   manner.own_group};
  std::vector<Descriptor> files;
  for (const std::string& text : command.files) {
    spec.descriptors.push_back(files.emplace_back(memory_file(text)).get());
  }
  spec.prepare = [&]() -> const char* {
    return prctl(PR_SET_PDEATHSIG, signal_when_left_) == 0 ? nullptr : "watch over";
  };
  if (manner.kinship == Kinship::orphan) {
    start_orphan(spec);
  } else {
    pid_ = start_process(spec);
    children_.watch(pid_, [this](const Reaped& child) { end(child.ending); });
  }
  if (is_tracing()) trace("process " + std::to_string(pid_) + " runs " + quote(command.argv));
  streams_[0].pipe = std::move(out.ours);
  streams_[1].pipe = std::move(err.ours);
  for (const bool is_err : {false, true}) hold(is_err, false);
}

Subprocess::~Subprocess() {
  send(signal_when_left_);
  children_.forget(pid_);
  loop_.forget(keepers_reports_.get());
  for (const Stream& stream : streams_) loop_.forget(stream.pipe.get());
}

void Subprocess::start_orphan(const ProcessSpec& spec) {
  Link link = pipe_from_child();
  const pid_t go_between = fork();
  if (go_between < 0) throw system_error("make a process");
  if (go_between == 0) {
    if (fork() == 0) keep_orphan(spec, link.theirs.get());
    _exit(0);
  }
  link.theirs.close();
  wait_for(go_between);
  keepers_reports_ = std::move(link.ours);
  const int reports = keepers_reports_.get();
  fcntl(reports, F_SETFL, 0);
  const Ending start = hear(reports, {0, EAGAIN});
  pid_ = start.code;
  if (pid_ == 0) throw StartError(spec.path, nullptr, start.signal);
  loop_.on_readable(reports, [this, reports] {
    loop_.forget(reports);
    end(hear(reports, {0, SIGKILL}));
  });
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

}  // namespace instep::os
