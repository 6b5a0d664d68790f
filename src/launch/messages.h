#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "model/world.h"

// What the launcher and the ranks' side say to each other: by plain calls in place, and over srun's
// standard streams otherwise.
namespace instep::launch {

// Set for a helper whose standard streams lead to the launcher.
constexpr const char* channel_variable = "INSTEP_CHANNEL";

struct Event {
  enum class Kind {
    started,     // value: the process id; text: the node
    out,         // text: the bytes
    err,         // text: the bytes
    out_paused,  // the rank stopped in mid-line, as at a prompt
    err_paused,
    input_taken,  // value: how many bytes; -1: it takes no more
    initialized,
    aborted,    // value: the code
    exited,     // value: the code
    killed,     // value: the signal
    failed,     // value: the status; text: the message, and advice after a newline
    signalled,  // value: a signal that Slurm sent to the ranks' side
    binding,    // text: a line of --report-bindings
    notice,     // text: a warning; value: if not 0, its topic, of which one warning is enough
    finished,   // every rank of this helper has ended, and all its output was sent
    last = finished,
  };
  enum Flag : unsigned {
    never_initialized = 1,  // although we would have seen it
    unfinalized = 2,
    after_order = 4,  // the ranks had been told to end
    out_of_memory = 8,
  };

  Kind kind = Kind::notice;
  RankId rank;
  long long value = 0;
  std::string_view text;
  unsigned flags = 0;
  long long time = 0;  // of an ending, in microseconds
};

using EventSink = std::function<void(const Event&)>;

struct Order {
  enum class Kind : char {
    words,  // text: the helper's orders, each ended by a NUL
    input,  // text: bytes of standard input
    input_end,
    signal,     // value: to pass on
    terminate,  // value: a signal to pass on, or 0; what the ranks do next is not their fault
    kill,
  };
  Kind kind = Kind::kill;
  int value = 0;
  std::string_view text;
};

// Slurm forwards a task's line in one piece only up to this length.
constexpr std::size_t longest_frame = 1024;

// Once a task has closed its output, Slurm cuts what is left in its buffer without regard to lines.
// So a helper that has sent more than one piece ends with enough empty lines to fill that buffer.
constexpr std::size_t closing_newlines = 5 * longest_frame;

// Appends the event as lines that are each whole in themselves.
void encode(const Event& event, std::string& stream);
void encode(const Order& order, std::string& stream);

class EventDecoder {
 public:
  // Lines that are not ours, such as a task prolog's, come out as `stray`.
  void feed(std::string_view bytes, const EventSink& sink,
            const std::function<void(std::string_view)>& stray);

 private:
  bool decode(std::string_view frame, const EventSink& sink);

  std::string partial_;
  std::string text_;
};

class OrderDecoder {
 public:
  void feed(std::string_view bytes, const std::function<void(const Order&)>& sink);

 private:
  std::string partial_;
};

}  // namespace instep::launch
