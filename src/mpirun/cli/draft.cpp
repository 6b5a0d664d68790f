#include "mpirun/cli/draft.h"

#include "model/settings.h"

namespace instep::cli {
namespace {

// A launcher takes an empty value, such as an unset variable in quotes, for no option at all.
bool is_left_empty(const GivenOption& given) {
  return given.values.size() == 1 && given.values[0].empty() &&
         !given.option->is("-envlist -genvlist --summary-file --gpus-per-rank");
}

// Whether the dialect's launcher runs whatever the option's value is.
bool is_unchecked(const Option& option, Dialect dialect) {
  return option.is("-x -env -genv") ||
         (dialect == Dialect::hydra && option.is("--map-by -membind")) ||
         (dialect == Dialect::intel && option.is("--map-by -membind --bind-to -binding"));
}

// Under Open MPI these do not contradict --map-by or --mca, but lose to them.
bool is_weaker(const Option& option, Dialect dialect) {
  return (dialect == Dialect::openmpi5 && option.is("--cpus-per-proc")) ||
         (dialect == Dialect::openmpi4 &&
          option.is("--cpus-per-proc -N --npernode --pernode --gmca"));
}

}  // namespace

std::string describe(const GivenOption& given) {
  std::string text = given.origin.empty() ? given.spelling : given.origin + ": " + given.spelling;
  const bool is_variable = given.option == nullptr;
  for (const std::string& value : given.values) text += (is_variable ? "=" : " ") + shown(value);
  return text;
}

void Draft::apply(const GivenOption& option, Source from, const std::function<void()>& work) {
  source = from;
  given = &option;
  const Scope reach = option.option != nullptr ? option.option->scope : Scope::launch;
  scope = reach == Scope::launch || !in_segment ? &common : &programs.back();
  if (reach == Scope::leading) widen_if_leading();
  locating_errors([&] { return describe(option); }, work);
}

void Draft::act_as(std::string_view name, std::vector<std::string> values) {
  const Option* option = find_option(name);
  option->apply(*this, {option, given->spelling, std::move(values), given->origin});
}

void Draft::widen_if_leading() {
  if (programs.size() == 1) scope = &common;
}

bool Draft::overridden(std::string_view matter) const {
  const auto found = scope->claims.find(matter);
  return found != scope->claims.end() && found->second.source < source;
}

bool Draft::claim(std::string_view matter, bool agrees) {
  if (overridden(matter)) return false;
  Claim& claim = scope->claims[std::string(matter)];
  const bool is_typed = source <= Source::parameter;
  if (!claim.by.empty() && claim.source == source && is_typed && !agrees) {
    if (dialect == Dialect::openmpi4 && in_segment && claim.segment != programs.size()) {
      request.warnings.push_back(fmt::format("{} has no effect: {} sets {} for every program",
                                             describe(*given), claim.by, matter));
      return false;
    }
    throw LocatedError(fmt::format("{} contradicts {}", describe(*given), claim.by),
                       fmt::format("both set {}; keep one of them", matter));
  }
  claim = {source, describe(*given), programs.size()};
  return true;
}

void Draft::hand_over(const GivenOption& option, Families families) const {
  if (library.family == Family::none) {
    throw LocatedError(
        describe(option) + " needs the MPI library's own launcher, and none was found",
        "load the MPI's module, or name the library with --library");
  }
  if ((families & only(library.family)) == 0) {
    throw LocatedError(fmt::format("{} is not supported: the launcher of {} lacks it too",
                                   describe(option), name_of(library.family)));
  }
  throw NeedsLauncher(describe(option));
}

std::string_view Draft::number_in(std::string_view text) {
  const std::string_view number = leading_number(text);
  if (number.end() < trim(text).end()) {
    request.warnings.push_back(
        fmt::format("{}: {} is read as {}", describe(*given), shown(text), number));
  }
  return number;
}

std::optional<int> Draft::count_in(std::string_view text, int most) {
  const std::string_view number = number_in(text);
  if (to_integer(number).value_or(1) <= 0) return std::nullopt;
  return parse_number(number, 1, most);
}

void Draft::unless_unreadable(const std::function<void()>& work) {
  try {
    work();
  } catch (const LocatedError& error) {
    request.warnings.push_back(std::string(error.what()) + ", so it has no effect");
  }
}

std::optional<std::string_view> Draft::variable(std::string_view name) const {
  std::optional<std::string_view> value = lookup(environment, name);
  const auto look_in = [&](const ProgramDraft& program) {
    for (const Variable& each : program.segment.variables) {
      if (each.name == name && each.value) value = *each.value;
    }
  };
  look_in(common);
  if (!programs.empty()) look_in(programs.front());
  return value;
}

void apply_option(Draft& draft, const GivenOption& given, Source from) {
  const Option& option = *given.option;
  if (from == Source::command_line && is_weaker(option, draft.dialect)) from = Source::app_file;
  const auto apply = [&] { draft.apply(given, from, [&] { option.apply(draft, given); }); };
  if (is_left_empty(given)) {
    if (option.is("-n") || option.topic == Topic::hosts)
      draft.request.warnings.push_back(describe(given) + " is empty, so it has no effect");
  } else if (option.apply != nullptr) {
    is_unchecked(option, draft.dialect) ? draft.unless_unreadable(apply) : apply();
  } else if (option.topic == Topic::vendor) {
    draft.hand_over(given, option.families);
  }
}

}  // namespace instep::cli
