#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace instep::pmi {

// Follows what a PMIx client sends to its server, just far enough to see it initialize, finalize
// and abort. A stream that it does not understand passes whole, and it reports nothing of it.
class PmixTap {
 public:
  enum class State { unknown, initialized, finalized };

  // Appends to `forward` what should go on to the server, which is all but an abort. Returns the
  // abort's status, if there was one.
  std::optional<int> feed(std::string_view bytes, std::string& forward);

  State state() const { return state_; }

  // What the client would send to finalize. Empty unless it could do so now.
  std::string finalize_message() const;

 private:
  std::size_t bytes_wanted() const;
  std::optional<int> inspect();

  State state_ = State::unknown;
  bool greeted_ = false;
  bool lost_ = false;
  bool dropping_ = false;
  std::string start_;          // of the current message: its header, and a little of its body
  std::size_t to_skip_ = 0;    // the rest of that body
  std::string first_request_;  // a whole message with no arguments, as this client encodes it
};

// Slurm gives a step's size as the universe's.
struct UniverseMending {
  int step_size = 0;
  int universe_size = 0;
};

// Mends it in what a server sends, without changing the length. If the right number takes more
// bytes, it renames the key, and Open MPI 4 then reads OMPI_UNIVERSE_SIZE.
void mend_universe_size(std::string& from_server, const UniverseMending& sizes);

}  // namespace instep::pmi
