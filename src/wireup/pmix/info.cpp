#include "wireup/pmix/info.h"

namespace instep::pmix {

pmix_proc_t process_of(const std::string& launch_name, RankId rank) {
  pmix_proc_t process{};
  (launch_name + "@" + std::to_string(rank.world + 1)).copy(process.nspace, PMIX_MAX_NSLEN);
  process.rank = rank.rank;
  return process;
}

std::string pack(const pmix_value_t& value) {
  pmix_data_buffer_t buffer{};
  PMIx_Data_pack(nullptr, &buffer, const_cast<pmix_value_t*>(&value), 1, PMIX_VALUE);
  const OwnedText owned(buffer.base_ptr);
  return owned ? std::string(owned.get(), buffer.bytes_used) : "";
}

pmix_value_t unpack(std::string bytes) {
  pmix_data_buffer_t buffer{bytes.data(), bytes.data() + bytes.size(), bytes.data(), bytes.size(),
                            bytes.size()};
  pmix_value_t value{};
  std::int32_t count = 1;
  PMIx_Data_unpack(nullptr, &buffer, &value, &count, PMIX_VALUE);
  return value;
}

const pmix_value_t* find(Infos infos, std::string_view key) {
  for (const pmix_info_t& info : infos) {
    if (key == info.key) return &info.value;
  }
  return nullptr;
}

bool find_flag(Infos infos, std::string_view key) {
  const pmix_value_t* value = find(infos, key);
  return value != nullptr && (value->type != PMIX_BOOL || value->data.flag);
}

std::optional<std::string> find_text(Infos infos, std::string_view key) {
  const pmix_value_t* value = find(infos, key);
  if (value == nullptr || value->type != PMIX_STRING || value->data.string == nullptr) {
    return std::nullopt;
  }
  return value->data.string;
}

std::string_view find_bytes(Infos infos, std::string_view key) {
  const pmix_value_t* value = find(infos, key);
  if (value == nullptr || value->type != PMIX_BYTE_OBJECT) return {};
  return {value->data.bo.bytes, value->data.bo.size};
}

std::optional<int> find_integer(Infos infos, std::string_view key) {
  const pmix_value_t* value = find(infos, key);
  switch (value != nullptr ? value->type : PMIX_UNDEF) {
    case PMIX_INT:
    case PMIX_INT32:
    case PMIX_UINT:
    case PMIX_UINT32:
      return value->data.integer;
    case PMIX_PERSIST:
      return value->data.persist;
    default:
      return std::nullopt;
  }
}

InfoList::~InfoList() {
  if (array_.array != nullptr) PMIx_Data_array_destruct(&array_);
  if (list_ != nullptr) PMIx_Info_list_release(list_);
}

void InfoList::add(const char* key, const void* value, pmix_data_type_t type) {
  PMIx_Info_list_add(list_, key, value, type);
}

pmix_data_array_t& InfoList::array() {
  if (list_ != nullptr) {
    PMIx_Info_list_convert(list_, &array_);
    // The array may outlive the server, but not the list: finalizing frees its destructors.
    PMIx_Info_list_release(std::exchange(list_, nullptr));
  }
  return array_;
}

}  // namespace instep::pmix
