// The command line of `glassine`.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <CLI/Validators.hpp>
#include <span>

#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/console.h"

namespace glassine::cli {
namespace {

constexpr int kBadUsageOrInput = 2;

constexpr const char* kRecordExample = "  glassine record -o profiles -- python train.py --epochs 3";
constexpr const char* kSummaryExample = "  glassine summary profiles";
constexpr const char* kAnalyzeExample = "  glassine analyze trace.json.gz -o tables --steps 5-7";
constexpr const char* kCompareExample = "  glassine compare before after --fail-over 5%";
constexpr const char* kQueryExample =
    "  glassine query profiles 'SELECT name, total_ns FROM kernel_totals LIMIT 5'";
constexpr const char* kConvertExample = "  glassine convert profiles -o step5.json.gz --steps 5 --no-python";
constexpr const char* kDoctorExample = "  glassine doctor --python .venv/bin/python";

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
  const char* group = "Options";
  const auto add = [&](const char* flag, std::optional<std::string>& value, const char* type,
                       const char* meaning) {
    command
        ->add_option_function<std::string>(
            flag, [&value](const std::string& text) { value = text; }, meaning)
        ->option_text(type)
        ->group(group);
  };
  add("-o,--output", options.output, "DIR", "Where to make the PROF_* folders (default: .)");
  add("--type", options.types, "TYPE", "text (CSV and JSON, the default), db or text,db");
  add("--application", options.application, "TEXT", "CMD as one word, as msprof takes it");
  group = "When to record";
  add("--steps", options.steps, "RANGE", "Only these steps, counted from 0: 5, 5-7 or 5-");
  add("--delay", options.delay, "SECONDS", "Begin this long after the program starts");
  add("--duration", options.duration, "SECONDS", "End this long after beginning");
  add("--keep-last", options.keep_last, "SECONDS", "Keep only the last seconds, as a flight recorder");
  add("--storage-limit", options.storage_limit, "SIZE", "The most that a process keeps, such as 200MB");
  group = "What to record";
  add("--level", options.level, "LEVEL", "none (markers only), 0 (the default), 1 or 2");
  command->add_flag("--record-shapes", options.record_shapes, "The shapes of operators' inputs")
      ->group(group);
  command->add_flag("--with-stack", options.with_stack, "Python's stacks")->group(group);
  command->add_flag("--profile-memory", options.profile_memory, "Allocations")->group(group);
  add("--host-sys", options.host_kinds, "LIST", "Samples of any of cpu,mem,disk,network,osrt");
  add("--msproftx", options.markers, "on|off", "The program's mstx markers (default: on)");
  add("--mstx-domain-include", options.include_domains, "LIST", "Only the markers of these domains");
  add("--mstx-domain-exclude", options.exclude_domains, "LIST", "All markers but those of these domains");
  command->footer(
      std::string("A Glassine program is recorded whole, and a PyTorch, JAX or MindSpore script for\n"
                  "ten steps. With ASCEND_WORK_PATH set, DIR defaults to its profiling_data.\n"
                  "Exits with the program's status.\n\nExample:\n") +
      kRecordExample);
  return command;
}

std::string refuse_empty(const std::string& value) { return value.empty() ? "it is empty" : ""; }

void add_choice(CLI::App& command, const char* flag, std::string& value, const char* type,
                const char* meaning) {
  command.add_option(flag, value, meaning)->type_name(type)->check(refuse_empty)->group("Input");
}

void add_selection(CLI::App& command, InputOptions& options) {
  add_choice(command, "--steps", options.steps, "LIST", "Only these steps, such as 3,5-7");
  add_choice(command, "--ranks", options.ranks, "LIST", "Only these ranks");
  add_choice(command, "--limits", options.limits, "LIST", "Raise limits on input, such as text=256MB");
  command.add_option("--threads", options.threads, "At most this many threads (default: all CPUs)")
      ->option_text("N")
      ->check(CLI::Range(1, 4096))
      ->group("Input");
}

CLI::App* add_reading_command(CLI::App& app, const char* name, const char* purpose, InputOptions& options) {
  CLI::App* command = app.add_subcommand(name, purpose);
  command->add_option("PATH", options.path, "A trace, a profiler's folder or a folder above")
      ->required()
      ->type_name("");
  add_selection(*command, options);
  add_choice(*command, "--capture", options.capture, "RUN",
             "Not the newest run: a number or a part of a path");
  return command;
}

std::array<CLI::Option*, 2> add_peaks(CLI::App& command, InputOptions& options) {
  const auto add = [&](const char* flag, double& value, const char* meaning) {
    const auto refuse = [](const std::string& text) {
      const double rate = parse_real(text).value_or(0);
      return rate >= 1e-6 && rate <= 1e9 ? "" : "got '" + text + "', wanted a number above 0";
    };
    return command.add_option(flag, value, meaning)->option_text("X")->check(refuse)->group("Roofline");
  };
  return {add("--peak-tflops", options.peak_tflops, "A device's peak in TFLOP/s (default: by its name)"),
          add("--peak-bandwidth", options.peak_gigabytes_per_s, "Its memory's peak in GB/s")};
}

CLI::App* add_summary(CLI::App& app, SummaryOptions& options) {
  CLI::App* command =
      add_reading_command(app, "summary", "Print where the time went, and what to do", options);
  add_peaks(*command, options);
  command->add_flag("--json", options.json, "Print every step and kernel as JSON");
  command->footer(std::string("Example:\n") + kSummaryExample);
  return command;
}

CLI::App* add_analyze(CLI::App& app, AnalyzeOptions& options) {
  CLI::App* command =
      add_reading_command(app, "analyze", "Write the report, the tables and the timelines", options);
  CLI::Option* output = command->add_option("-o,--output", options.output, "Where to write them")
                            ->option_text("DIR")
                            ->check(refuse_empty);
  CLI::Option* in_place =
      command->add_flag("--in-place", options.in_place, "Write them beside each of Glassine's captures")
          ->excludes(output)
          ->excludes("--capture")
          ->option_text(" ");
  for (CLI::Option* peak : add_peaks(*command, options)) peak->excludes(in_place);
  command->add_flag("--pretty", options.pretty, "With --in-place: indent trace_view.json")
      ->needs(in_place)
      ->option_text(" ");
  command
      ->add_option("--data-simplification", options.simplification,
                   "With --in-place: off adds msprof's tables")
      ->needs(in_place)
      ->option_text("on|off")
      ->check(CLI::IsMember({"on", "off"}));
  CLI::Option* without_tables =
      command->add_flag("--no-tables", options.without_tables, "Write only the report and the summary")
          ->excludes(in_place)
          ->option_text(" ");
  command->add_option("--type", options.types, "text (CSV and JSON, the default), db or text,db")
      ->excludes(without_tables)
      ->option_text("TYPE")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember({"text", "db"}));
  command->footer(std::string("Example:\n") + kAnalyzeExample);
  return command;
}

CLI::App* add_compare(CLI::App& app, CompareOptions& options) {
  CLI::App* command = app.add_subcommand("compare", "Say whether one run is slower than another, and why");
  command->add_option("BASE", options.path, "A trace or a folder")->required()->type_name("");
  command->add_option("NEW", options.new_path, "The run to judge")->required()->type_name("");
  add_selection(*command, options);
  add_choice(*command, "--base-capture", options.capture, "RUN",
             "Not BASE's newest run: a number or a part of a path");
  add_choice(*command, "--new-capture", options.new_capture, "RUN", "The same for NEW");
  const auto add = [command](const char* flag, std::string& value, const char* type, const char* meaning) {
    command->add_option(flag, value, meaning)->option_text(type)->check(refuse_empty);
  };
  add("--same-within", options.same_within, "P%", "Call a smaller change the same (default: 5%)");
  add("--fail-over", options.fail_over, "P%", "Exit with 1 if NEW is slower by more");
  add("--html", options.page, "FILE", "Also write a page");
  CLI::Option* json = command->add_flag_callback(
      "--json", [&options] { options.format = "json"; }, "Print every cause as JSON");
  command
      ->add_flag_callback(
          "--markdown", [&options] { options.format = "markdown"; }, "Print Markdown, for a pull request")
      ->excludes(json)
      ->option_text(" ");
  json->option_text(" ");
  command->footer(std::string("Example:\n") + kCompareExample);
  return command;
}

CLI::App* add_query(CLI::App& app, QueryOptions& options) {
  CLI::App* command = add_reading_command(app, "query", "Run SQL over a trace and its analyses", options);
  command->add_option("SQL", options.sql, "One SELECT statement, in SQLite's dialect")
      ->required()
      ->type_name("");
  CLI::Option* format = command->add_option("--format", options.format, "table (the default), csv or json")
                            ->option_text("FORMAT")
                            ->check(CLI::IsMember({"table", "csv", "json"}));
  CLI::Option* csv =
      command->add_flag_callback("--csv", [&options] { options.format = "csv"; }, "Short for --format csv");
  CLI::Option* json = command->add_flag_callback(
      "--json", [&options] { options.format = "json"; }, "Short for --format json");
  csv->excludes(format)->option_text(" ");
  json->excludes(format)->excludes(csv)->option_text(" ");
  command->footer([] {
    return "Tables (times are nanoseconds):\n" + describe_tables() + "\nExample:\n" + kQueryExample;
  });
  return command;
}

CLI::App* add_convert(CLI::App& app, ConvertOptions& options) {
  CLI::App* command = add_reading_command(app, "convert", "Write one repaired trace for Perfetto", options);
  command->add_option("-o,--output", options.output, "The file to write; gzip if it ends in .gz")
      ->required()
      ->option_text("FILE")
      ->check(refuse_empty);
  command->add_option("--from", options.from, "Start this long after the first event: 250ms")
      ->option_text("TIME")
      ->check(refuse_empty);
  command->add_option("--to", options.to, "End this long after the first event: 1.5s")
      ->option_text("TIME")
      ->check(refuse_empty);
  command->add_flag("--no-python", options.without_frames, "Leave out Python frames");
  command->footer(std::string("Example:\n") + kConvertExample);
  return command;
}

CLI::App* add_doctor(CLI::App& app, DoctorOptions& options) {
  CLI::App* command = app.add_subcommand("doctor", "Check the installation and the machine");
  command->add_option("--python", options.python, "Not the one beside this command or on PATH")
      ->option_text("PROGRAM")
      ->check(refuse_empty);
  command->add_option("--timeout", options.timeout_seconds, "For each process that it starts (default: 60)")
      ->option_text("SECONDS")
      ->check([](const std::string& text) {
        return parse_real(text).value_or(0) > 0 ? "" : "got '" + text + "', wanted a number above 0";
      });
  command->add_flag("--json", options.json, "Print the checks as JSON");
  command->footer(std::string("Exits with 1 if a check fails.\n\nExample:\n") + kDoctorExample);
  return command;
}

int bad_usage(const CLI::App& app, const std::string& problem) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  tell("error: " + problem + "\nSee 'glassine " + (chosen.empty() ? "" : chosen.front()->get_name() + " ") +
       "--help'.");
  return kBadUsageOrInput;
}

int run(std::vector<std::string> words) {
  CLI::App app("Records a training run, or reads any profiler's trace, and shows where the time went.",
               "glassine");
  app.set_version_flag("--version", "glassine " GLASSINE_VERSION, "Print the version and exit");
  app.require_subcommand(0, 1);
  RecordOptions record_options;
  SummaryOptions summary_options;
  AnalyzeOptions analyze_options;
  CompareOptions compare_options;
  QueryOptions query_options;
  ConvertOptions convert_options;
  DoctorOptions doctor_options;
  const CLI::App* record_command = add_record(app, record_options);
  const CLI::App* summary_command = add_summary(app, summary_options);
  const CLI::App* analyze_command = add_analyze(app, analyze_options);
  const CLI::App* compare_command = add_compare(app, compare_options);
  const CLI::App* query_command = add_query(app, query_options);
  const CLI::App* convert_command = add_convert(app, convert_options);
  const CLI::App* doctor_command = add_doctor(app, doctor_options);
  std::string examples = "Examples:";
  for (const char* example : {kRecordExample, kSummaryExample, kAnalyzeExample, kCompareExample,
                              kQueryExample, kConvertExample, kDoctorExample})
    examples.append("\n").append(example);
  app.footer(examples);

  if (!words.empty() && words.front() == "record")
    record_options.command = take_program(words, *record_command);
  const auto is_named = [&](const CLI::App* command) { return command->get_name() == words.front(); };
  if (!words.empty() && !words.front().starts_with('-') && app.get_subcommands(is_named).empty()) {
    std::string names;
    for (const CLI::App* command : app.get_subcommands({}))
      names += (names.empty() ? "" : ", ") + command->get_name();
    return bad_usage(app, "'" + words.front() + "' is no command; choose from " + names);
  }
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : bad_usage(app, error.what());
  }

  if (summary_command->parsed()) return summary(summary_options);
  if (analyze_command->parsed()) return analyze(analyze_options);
  if (compare_command->parsed()) return compare(compare_options);
  if (query_command->parsed()) return query(query_options);
  if (convert_command->parsed()) return convert(convert_options);
  if (doctor_command->parsed()) return doctor(doctor_options);
  if (record_command->parsed()) {
    return record_options.command.empty() && !record_options.application
               ? bad_usage(app, "name the program to record")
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
