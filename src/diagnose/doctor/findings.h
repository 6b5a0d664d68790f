#pragma once

#include "model/facts.h"

// The doctor's judgements, as pure functions of what it gathered.
namespace instep::doctor {

struct Finding {
  enum class Grade {
    ok,
    warning,  // launches work, but less well than they could
    fault,    // a launch would fail
  };
  Grade grade = Grade::ok;
  std::string topic;
  std::string what;
  std::string fix;  // given unless ok
};

using Grade = Finding::Grade;
using Findings = std::vector<Finding>;

Findings judge_slurm(const SlurmSite& site, bool in_job);

// Uses the library, the vendor's launcher, the site and the settings.
Finding judge_library(const Facts& facts);

// `found` is the first `name` on PATH; `shims` is the directory that has ours.
Finding judge_path(const std::string& name, const std::optional<std::string>& found, bool is_ours,
                   const std::string& shims);

Findings judge_variables(const Environment& environment, const std::vector<ExtraRule>& rules,
                         bool pmi_library_exists);

std::string format_findings(const Findings& findings);

}  // namespace instep::doctor
