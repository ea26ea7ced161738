// The command line of `glassine`.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <span>

#include "cli/commands.h"
#include "cli/console.h"

namespace glassine::cli {
namespace {

constexpr int kBadUsageOrInput = 2;

constexpr const char* kRecordExample = "  glassine record -o profiles -- python train.py --epochs 3";
constexpr const char* kSummaryExample = "  glassine summary profiles";

// Cuts the program's own words off the end of `words`, which start with "record". CLI11 must not see them:
// it would take their options for ours, and split an argument such as "[1,2]".
std::vector<std::string> take_program(std::vector<std::string>& words, const CLI::App& record) {
  size_t ours = 1;
  while (ours < words.size() && words[ours].starts_with('-') && words[ours] != "--") {
    const CLI::Option* option = record.get_option_no_throw(words[ours]);
    ours += option != nullptr && option->get_items_expected_min() > 0 ? 2 : 1;
  }
  if (ours >= words.size()) return {};
  const auto theirs = std::span(words).subspan(words[ours] == "--" ? ours + 1 : ours);
  std::vector<std::string> program(theirs.begin(), theirs.end());
  words.resize(ours);
  return program;
}

// Shows the program, which is no option of CLI11's, in the usage line.
class RecordFormatter : public CLI::Formatter {
 public:
  std::string make_usage(const CLI::App* /*app*/, std::string name) const override {
    return "Usage: " + name + " [OPTIONS] [--] CMD...\n";
  }
};

CLI::App* add_record(CLI::App& app, RecordOptions& options) {
  CLI::App* command = app.add_subcommand("record", "Run a program and write tables of its kernels");
  command->formatter(std::make_shared<RecordFormatter>());
  command->add_option("-o,--output", options.output, "Where to make the PROF_* folder (default: .)")
      ->type_name("DIR");
  command->footer(std::string("Exits with the program's status.\n\nExample:\n") + kRecordExample);
  return command;
}

CLI::App* add_summary(CLI::App& app, SummaryOptions& options) {
  CLI::App* command = app.add_subcommand("summary", "Print where a recorded run's time went");
  command->add_option("PATH", options.path, "A capture, a PROF_* folder or a folder above it")
      ->required()
      ->type_name("");
  command->add_flag("--json", options.json, "Print every step and kernel as JSON");
  command->footer(std::string("Of several runs under PATH, the newest is used.\n\nExample:\n") +
                  kSummaryExample);
  return command;
}

int bad_usage(const CLI::App& app, const std::string& problem) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  tell("error: " + problem + "\nSee 'glassine " + (chosen.empty() ? "" : chosen.front()->get_name() + " ") +
       "--help'.");
  return kBadUsageOrInput;
}

int run(std::vector<std::string> words) {
  CLI::App app("Records a training run and shows where its time went.", "glassine");
  app.set_version_flag("--version", "glassine " GLASSINE_VERSION, "Print the version and exit");
  app.require_subcommand(0, 1);
  RecordOptions record_options;
  SummaryOptions summary_options;
  const CLI::App* record_command = add_record(app, record_options);
  const CLI::App* summary_command = add_summary(app, summary_options);
  app.footer(std::string("Examples:\n") + kRecordExample + '\n' + kSummaryExample);

  if (!words.empty() && words.front() == "record")
    record_options.command = take_program(words, *record_command);
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : bad_usage(app, error.what());
  }

  if (summary_command->parsed()) return summary(summary_options);
  if (record_command->parsed()) {
    return record_options.command.empty() ? bad_usage(app, "name the program to record")
                                          : record(record_options);
  }
  std::cerr << app.help();
  return kBadUsageOrInput;
}

}  // namespace
}  // namespace glassine::cli

int main(int argc, char** argv) {
  try {
    return glassine::cli::run({argv + 1, argv + argc});
  } catch (const std::bad_alloc&) {
    glassine::cli::tell("error: out of memory; use a machine with more, or record a shorter run");
  } catch (const std::exception& error) {
    glassine::cli::tell(std::string("error: ") + error.what());
  }
  return glassine::cli::kBadUsageOrInput;
}
