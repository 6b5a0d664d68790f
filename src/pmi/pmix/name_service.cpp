// Keeps the names, and the lookups that wait for one.
#include "pmi/pmix/name_service.h"

#include <algorithm>

namespace instep::pmix {

bool NameService::publish(const std::vector<Entry>& entries) {
  for (const Entry& entry : entries) {
    if (entries_.contains(entry.key)) return false;
  }
  for (const Entry& entry : entries) entries_.emplace(entry.key, entry);
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto current = next++;
    if (has_all(current->second)) answer(waiting_.extract(current).mapped());
  }
  return true;
}

bool NameService::unpublish(const pmix_proc_t& owner, const std::vector<std::string>& keys) {
  const auto chosen = [&](const auto& item) {
    const Entry& entry = item.second;
    // MPI lets any rank of the publisher's world withdraw a name.
    if (std::string_view(entry.owner.nspace) != owner.nspace) return false;
    if (keys.empty()) return entry.owner.rank == owner.rank;
    return std::find(keys.begin(), keys.end(), entry.key) != keys.end();
  };
  return std::erase_if(entries_, chosen) > 0;
}

bool NameService::look_up(int ticket, Lookup lookup) {
  if (lookup.wait && !has_all(lookup)) {
    waiting_.emplace(ticket, std::move(lookup));
    return false;
  }
  answer(lookup);
  return true;
}

void NameService::expire(int ticket) {
  if (const auto expired = waiting_.extract(ticket)) answer(expired.mapped());
}

bool NameService::has_all(const Lookup& lookup) const {
  return std::all_of(lookup.keys.begin(), lookup.keys.end(),
                     [&](const std::string& key) { return entries_.contains(key); });
}

void NameService::answer(const Lookup& lookup) {
  std::vector<Entry> found;
  for (const std::string& key : lookup.keys) {
    const auto entry = entries_.find(key);
    if (entry == entries_.end()) continue;
    found.push_back(entry->second);
    if (entry->second.read_once) entries_.erase(entry);
  }
  lookup.answer(found);
}

}  // namespace instep::pmix
