#include "diagnose/stacks/watch/hang_watch.h"

namespace instep::stacks {
namespace {

constexpr long long long_silence = 60;
constexpr long long silence_after_exception = 30;

}  // namespace

void HangWatch::hear(const channel::report::Output& output, bool may_be_error) {
  if (std::exchange(silence_, 0) >= long_silence) actions_.expect_last_look(false);
  next_look_after_exception_ = silence_after_exception;
  verdict_ = Hang::unknown;
  if (tick_seconds_ > 1) tick();
  if (may_be_error) read_traceback(output.rank, output.bytes);
}

// The exception is the first line after the heading that is not indented. PyTorch puts the rank
// before each line.
void HangWatch::read_traceback(RankId rank, std::string_view text) {
  constexpr std::string_view heading = "Traceback (most recent call last):";
  const bool is_same_rank =
      exception_ && exception_->world == rank.world && exception_->rank == rank.rank;
  if (traceback_column_ ? !is_same_rank : !contains(text, heading)) return;
  for (const std::string_view line : split(text, "\n")) {
    if (const auto column = line.find(heading); column != std::string_view::npos) {
      exception_ = {rank.world, rank.rank, "an exception"};
      traceback_column_ = column;
    } else if (exception_ && traceback_column_ && line.size() > *traceback_column_ &&
               line[*traceback_column_] != ' ') {
      exception_->text = line.substr(*traceback_column_, 200);
      traceback_column_.reset();
    }
  }
}

// scancel JOB.STEP sends SIGKILL to the agents and the ranks alike.
void HangWatch::agent_lost() {
  if (silence_ < long_silence || !reported_.insert("killed").second) return;
  actions_.write_error("instep: the launch had been silent for " + counted(silence_, "second") +
                       ", but SIGKILL leaves no time to take the stacks\n"
                       "  To see them, run instep --stacks first, or use scancel --signal=TERM.\n");
}

bool HangWatch::is_silent() const { return silence_ >= std::min(long_silence, age_ / 2); }

// Counting in ticks leaves out a suspension. They are long in a silence, so that mpirun sleeps.
void HangWatch::tick() {
  tick_seconds_ = period() > 0 || silence_ == 0 ? 1 : 10 - static_cast<int>(silence_ % 10);
  actions_.after(std::chrono::seconds(tick_seconds_), [this, own = ++ticks_begun_] {
    if (is_stopped_ || own != ticks_begun_) return;
    if (actions_.is_suspended()) return tick();
    age_ += tick_seconds_;
    if ((silence_ += tick_seconds_) == long_silence) actions_.expect_last_look(true);
    const bool follows_exception = exception_ && silence_ == next_look_after_exception_;
    // The other ranks may compute for long before they wait for the one that has left.
    if (follows_exception) next_look_after_exception_ += std::min(silence_, 600LL);
    if (follows_exception || (period() > 0 && silence_ % period() == 0)) check();
    tick();
  });
}

void HangWatch::check() {
  if (std::exchange(is_looking_, true)) return;
  const bool is_asked = period() > 0 && silence_ >= period();
  const bool may_end = is_asked && settings_.hang_ends_launch.value;
  // A launch is ended only on a longer look, which one large message does not outlast.
  const int seconds = may_end ? std::clamp(period(), 3, 30) : 3;
  const StackQuery query{.stacks = true, .watch_milliseconds = 1000 * seconds};
  actions_.take_stacks(query, [=, this, before = silence_](const StackReport& stacks) {
    is_looking_ = false;
    if (is_stopped_ || silence_ < before) return;
    // A program may print a traceback and go on.
    if (exception_ && !has_left(stacks.groups, *exception_)) exception_.reset();
    if (!exception_) traceback_column_.reset();
    const auto [kind, text] = judge_hang(stacks.groups, exception_);
    const bool is_stuck = kind == Hang::left_early || kind == Hang::deadlock;
    if (!is_stuck && !(is_asked && kind == Hang::waiting)) return;
    if (reported_.insert(text).second)
      show("no rank has printed anything for " + counted(before, "second") +
               "; this is where they are",
           stacks);
    if (is_stuck && may_end) actions_.end_launch();
    if (is_stuck && !is_asked) next_look_after_exception_ = 0;
  });
}

void HangWatch::show(const std::string& heading, const StackReport& stacks) {
  const HangVerdict verdict = judge_hang(stacks.groups, exception_);
  verdict_ = verdict.kind;
  actions_.write_error(hang_report(heading, stacks, verdict));
}

}  // namespace instep::stacks
