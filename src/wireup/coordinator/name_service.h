// What ranks publish for each other: MPI_Publish_name's ports, and the rendezvous through which
// Open MPI connects two worlds.
#pragma once

#include "wireup/coordinator/messages.h"

namespace instep::wireup {

class NameService {
 public:
  using Answer = std::function<void(std::vector<PublishedName>)>;  // empty: not found

  // False, and nothing is published, if a key is taken.
  bool publish(const Publish& request) {
    const auto is_taken = [&](const PublishedName& name) { return entries_.contains(name.key); };
    if (std::ranges::any_of(request.names, is_taken)) return false;
    for (const PublishedName& name : request.names) entries_[name.key] = {name, request.read_once};
    for (auto next = waiting_.begin(); next != waiting_.end();) {
      const auto current = next++;
      if (has_all(current->second.first)) expire(current->first);
    }
    return true;
  }

  // False if there was nothing to remove.
  bool unpublish(const Unpublish& request) {
    return std::erase_if(entries_, [&](const auto& entry) {
             const PublishedName& name = entry.second.name;
             // MPI lets any rank of the publisher's world withdraw a name.
             return request.keys.empty() ? name.owner == request.asker
                                         : name.owner.world == request.asker.world &&
                                               contains(request.keys, name.key);
           }) > 0;
  }

  // Returns 0 if it has answered, and otherwise the number under which the lookup waits.
  int look_up(const Lookup& request, Answer answer) {
    if (!request.waits || has_all(request)) {
      answer(take(request));
      return 0;
    }
    waiting_[++last_number_] = {request, std::move(answer)};
    return last_number_;
  }

  // Answers a lookup that still waits with what there is.
  void expire(int number) {
    if (const auto lookup = waiting_.extract(number))
      lookup.mapped().second(take(lookup.mapped().first));
  }

 private:
  struct Entry {
    PublishedName name;
    bool read_once = false;
  };

  bool has_all(const Lookup& request) const {
    return std::ranges::all_of(request.keys,
                               [&](const auto& key) { return entries_.contains(key); });
  }

  std::vector<PublishedName> take(const Lookup& request) {
    std::vector<PublishedName> found;
    for (const std::string& key : request.keys) {
      const auto entry = entries_.find(key);
      if (entry == entries_.end()) continue;
      found.push_back(entry->second.name);
      if (entry->second.read_once) entries_.erase(entry);
    }
    return found;
  }

  std::map<std::string, Entry> entries_;
  std::map<int, std::pair<Lookup, Answer>> waiting_;
  int last_number_ = 0;
};

}  // namespace instep::wireup
