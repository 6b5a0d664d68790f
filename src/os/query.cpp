// Waits on a loop for a bounded time.
#include "os/query.h"

namespace instep::os {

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
