#pragma once

#include "diagnose/stacks/merge/stacks.h"

namespace instep::stacks {

// "exchange  halo.c:12"
std::string frame_text(const Frame& frame);

// "rank 17", or "4095 ranks: 0-16,18-4095". A long list is cut short.
std::string ranks_text(const std::vector<RankSpan>& ranks);

// "./app input: 6 ranks", and a newline.
std::string launch_heading(const LaunchStackReport& launch);

// The stacks as one tree, in which each frame is printed once.
std::string stack_tree(const StackReport& stacks);

// One line for each rank, under a heading.
std::string rank_table(const std::vector<RankProcess>& processes);

// What became of a core.
std::string core_text(const CoreReport& core, int pid);

// The innermost frames of a crash, each after a newline.
std::string frames_text(const std::vector<Frame>& frames);

}  // namespace instep::stacks
