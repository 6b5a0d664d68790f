#include "mpirun/run/subprocess.h"

#include <sys/prctl.h>

#include "os/streams.h"

namespace instep::run {

Subprocess::Subprocess(os::EventLoop& loop, os::Children& children, const Command& command,
                       const Environment& environment, const Manner& manner, Handlers handlers)
    : loop_(loop), handlers_(std::move(handlers)) {
  const os::Descriptor null = os::open_null();
  os::Link out = os::pipe_from_child();
  os::Link err = os::pipe_from_child();
  os::ProcessSpec spec{command.argv.front(),
                       command.argv,
                       &environment,
                       {manner.reads_input ? -1 : null.get(), out.theirs.get(), err.theirs.get()},
                       manner.own_group};
  std::vector<os::Descriptor> files;
  for (const std::string& text : command.files) {
    spec.descriptors.push_back(files.emplace_back(os::memory_file(text)).get());
  }
  spec.prepare = [&]() -> const char* {
    return prctl(PR_SET_PDEATHSIG, manner.signal_at_our_death) == 0 ? nullptr : "watch over";
  };
  process_.emplace(loop, children, spec, manner.kinship, [this](const Ending& ending) {
    // What it leaves behind, such as a shared ssh connection, may hold the pipes for ever.
    constexpr int most_reads = 64;
    for (const bool is_err : {false, true}) {
      for (int reads = 0; reads < most_reads && read(is_err); ++reads) continue;
      close(is_err);
    }
    handlers_.ended(ending.status());
  });
  streams_[0].pipe = std::move(out.ours);
  streams_[1].pipe = std::move(err.ours);
  for (const bool is_err : {false, true}) hold(is_err, false);
}

Subprocess::~Subprocess() {
  for (const Stream& stream : streams_) loop_.forget(stream.pipe.get());
}

void Subprocess::hold(bool is_err, bool held) {
  Stream& stream = streams_[is_err ? 1 : 0];
  if (!stream.pipe || std::exchange(stream.held, held) == held) return;
  loop_.on_readable(
      stream.pipe.get(), held ? os::EventLoop::Callback() : [this, is_err] { read(is_err); });
}

bool Subprocess::read(bool is_err) {
  Stream& stream = streams_[is_err ? 1 : 0];
  char buffer[65536];
  const auto count = stream.pipe ? os::read_some(stream.pipe.get(), buffer) : std::nullopt;
  if (count == 0U) close(is_err);
  if (count.value_or(0) == 0) return false;
  std::string_view rest = stream.unended.append(buffer, *count);
  for (std::size_t end = 0; (end = rest.find('\n') + 1) != 0; rest.remove_prefix(end)) {
    handlers_.line(is_err, rest.substr(0, end));
  }
  stream.unended.erase(0, stream.unended.size() - rest.size());
  if (stream.unended.size() > sizeof buffer)
    handlers_.line(is_err, std::exchange(stream.unended, {}));
  return true;
}

void Subprocess::close(bool is_err) {
  Stream& stream = streams_[is_err ? 1 : 0];
  loop_.forget(stream.pipe.get());
  stream.pipe.close();
  if (!stream.unended.empty()) handlers_.line(is_err, std::exchange(stream.unended, {}));
}

}  // namespace instep::run
