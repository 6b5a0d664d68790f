#include "diagnose/stacks/merge/hang.h"

#include <algorithm>

#include "diagnose/stacks/merge/folding.h"
#include "diagnose/stacks/merge/merging.h"
#include "diagnose/stacks/merge/stack_tree.h"
#include "model/text.h"

namespace instep::stacks {
namespace {

using Groups = std::vector<StackGroup>;

enum class Place { unknown, finished, in_mpi, elsewhere };

Place place_of(const StackGroup& group) {
  if (group.trouble == has_ended) return Place::finished;
  const auto [still, busy, moved] = group.motion;
  if (group.frames.empty() || still + busy + moved < count_ranks(group.ranks))
    return Place::unknown;
  const std::string& call = group.frames.back().function;
  if (call == "MPI_Finalize") return Place::finished;
  // These wait for a file system or for another launch, and not for a rank.
  if (call.starts_with("MPI_File_") || is_among(call, "MPI_Comm_accept MPI_Comm_connect"))
    return Place::elsewhere;
  return is_in_mpi(group.frames.back()) ? Place::in_mpi : Place::elsewhere;
}

Groups groups_at(Place place, Groups groups) {
  std::erase_if(groups, [&](const StackGroup& group) { return place_of(group) != place; });
  return groups;
}

StackGroup sum_of(const Groups& groups) {
  StackGroup sum;
  for (const StackGroup& group : groups) add_members(sum, group);
  settle(sum);
  return sum;
}

// A line for each of the largest groups, with its call and the caller's line.
std::string places_text(const Groups& groups) {
  constexpr std::size_t most_lines = 4;
  std::string text;
  for (std::size_t i = 0; i < std::min(groups.size(), most_lines); ++i) {
    const Frames& frames = groups[i].frames;
    const std::string place = frame_text(frames.back());
    text += "\n" + ranks_text(groups[i].ranks) + (place.starts_with("(in ") ? " " : " in ") + place;
    // The line that a user can act on is the innermost that has a source file.
    auto caller = std::find_if(frames.rbegin(), frames.rend(),
                               [](const Frame& frame) { return !frame.file.empty(); });
    if (caller == frames.rend()) caller = frames.rbegin() + 1;
    if (caller != frames.rbegin() && caller != frames.rend())
      text += ", called from " + frame_text(*caller);
  }
  return groups.size() > most_lines ? text + "\nand more, as the stacks show" : text;
}

// Ranks that are all in one collective call can complete it. Ranks that all receive cannot.
bool is_mismatch(const Groups& waiting) {
  return waiting.size() > 1 || is_among(waiting.front().frames.back().function,
                                        "MPI_Recv MPI_Send MPI_Ssend MPI_Sendrecv MPI_Probe "
                                        "MPI_Mprobe MPI_Wait MPI_Waitall MPI_Waitany MPI_Waitsome");
}

}  // namespace

bool has_left(const Groups& groups, const PythonException& exception) {
  const StackGroup finished = sum_of(groups_at(Place::finished, groups));
  return std::ranges::any_of(finished.ranks, [&](const RankSpan& span) {
    return span.world == exception.world && span.first <= exception.rank &&
           exception.rank <= span.last;
  });
}

HangVerdict judge_hang(const Groups& groups, const std::optional<PythonException>& exception) {
  const Groups finished = groups_at(Place::finished, groups);
  const Groups waiting = groups_at(Place::in_mpi, groups);
  const Groups others = groups_at(Place::elsewhere, groups);
  const StackGroup in_mpi = sum_of(waiting), outside = sum_of(others);
  // A few busy ranks in one place hold the rest up. Many are the program at work.
  const bool are_most_busy =
      outside.motion.busy > 0 && count_ranks(outside.ranks) > count_ranks(in_mpi.ranks);
  if (sum_of(groups).motion.moved > 0 || in_mpi.motion.busy > 0 || are_most_busy)
    return {Hang::working, "the ranks are moving, so the program is still working"};
  if (!groups_at(Place::unknown, groups).empty() || (waiting.empty() && others.empty())) return {};
  if (waiting.empty() && !finished.empty())
    return {outside.motion.busy > 0 ? Hang::working : Hang::unknown,
            "some ranks have finished, and the others work on" + places_text(others)};
  if (waiting.empty())
    return {Hang::waiting, "no rank is in MPI, and none is moving" + places_text(others)};
  if (!others.empty()) {
    return {Hang::waiting,
            fmt::format("the ranks in MPI wait for {}, which {} not moving",
                        ranks_text(outside.ranks), count_ranks(outside.ranks) == 1 ? "is" : "are") +
                places_text(others)};
  }
  if (!finished.empty()) {
    std::string text = ranks_text(sum_of(finished).ranks) +
                       " left early for MPI_Finalize, and the others still wait in MPI" +
                       places_text(waiting);
    if (exception && has_left(groups, *exception)) {
      text += fmt::format("\nrank {} had raised {}", exception->rank, exception->text) +
              "\nRun the script with python -m mpi4py, so that an exception ends every rank.";
    }
    return {Hang::left_early, text};
  }
  if (is_mismatch(waiting))
    return {Hang::deadlock, "this is likely a deadlock: every rank waits in MPI for another" +
                                places_text(waiting)};
  return {Hang::waiting, "every rank waits in the same MPI call, so the network may be at fault" +
                             places_text(waiting)};
}

std::string hang_report(const std::string& heading, const StackReport& stacks,
                        const HangVerdict& verdict) {
  std::string text = (heading.empty() ? "" : "instep: " + heading + "\n") + stack_tree(stacks);
  const char* indent = "instep: ";
  for (const std::string_view line : split(verdict.text, "\n"))
    text += std::exchange(indent, "  ") + printable(line) + "\n";
  return text;
}

}  // namespace instep::stacks
