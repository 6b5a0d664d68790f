// Gives up root for good, and all of root's that a child, which that user could trace, would
// inherit.
#pragma once

namespace instep::os {

// Throws Error.
void become_user(unsigned user, unsigned group);

}  // namespace instep::os
