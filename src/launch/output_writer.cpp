#include "launch/output_writer.h"

#include <unistd.h>

#include <cerrno>

#include "model/text.h"
#include "os/streams.h"

namespace instep::launch {

void OutputWriter::write(const std::string& file, bool is_err, std::string_view bytes) {
  if (!file.empty()) return write_file(file, bytes);
  const int descriptor = is_err ? STDERR_FILENO : STDOUT_FILENO;
  if (broken_[descriptor] || bytes.empty()) return;
  if (pieces_.empty() || pieces_.back().descriptor != descriptor || pieces_.back().sent > 0) {
    spare_.clear();
    pieces_.push_back({descriptor, std::move(spare_)});
  }
  pieces_.back().bytes.append(bytes);
  backlog_ += bytes.size();
}

void OutputWriter::flush() {
  while (!pieces_.empty() && !waiting_) {
    Piece& piece = pieces_.front();
    const int descriptor = piece.descriptor;
    const std::string_view rest = std::string_view(piece.bytes).substr(piece.sent);
    const auto written = broken_[descriptor] ? rest.size() : os::write_briefly(descriptor, rest);
    if (!written) {
      broken_[descriptor] = true;
      failed_(descriptor == STDOUT_FILENO ? "standard output" : "standard error", errno);
      continue;
    }
    piece.sent += *written;
    backlog_ -= *written;
    if (*written == rest.size()) {
      spare_ = std::move(piece.bytes);
      pieces_.pop_front();
      continue;
    }
    waiting_ = true;
    loop_.on_writable(descriptor, [this, descriptor] {
      loop_.on_writable(descriptor, {});
      waiting_ = false;
    });
  }
}

void OutputWriter::write_file(const std::string& path, std::string_view bytes) {
  File& file = files_[path];
  if (file.broken) return;
  if (!file.descriptor) file.descriptor = os::open_output_file(path, file.created);
  if (!file.descriptor && errno == EMFILE) {
    for (auto& other : files_) other.second.descriptor.close();
    file.descriptor = os::open_output_file(path, file.created);
  }
  file.created = true;
  if (file.descriptor && os::write_all(file.descriptor.get(), bytes)) return;
  file.broken = true;
  const int code = errno;
  failed_(quote(path), code);
}

}  // namespace instep::launch
