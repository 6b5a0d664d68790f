// --report, which writes down what a plan is made from, and --replay, which makes it again.
#pragma once

#include "mpirun/cli/cli.h"
#include "site/replay/report.h"

namespace instep::site {

// Follows a launch until it is planned or refused, and writes its report once if one is asked for.
class Reporter {
 public:
  Reporter(std::string_view called_as, const std::vector<std::string>& arguments,
           const Environment& environment, cli::FileReader read);

  // An app file may ask for the report too.
  void note(const cli::CommandLine& line) { path_ = line.report_file; }

  // Reads a file, and keeps its text.
  cli::FileReader reader();

  // For the probes to fill in, as far as they come.
  Facts& facts() { return report_.facts; }

  // Throws Error if the file cannot be written.
  void write(const Error* refusal = nullptr, bool has_plan = false);

 private:
  std::string path_;
  cli::FileReader read_;
  bool met_unreadable_file_ = false;
  replay::Report report_;
};

// Returns or throws as a dry run would have.
int replay_command(const cli::CommandLine& line);

}  // namespace instep::site
