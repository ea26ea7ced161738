#include "cli/doctor/trial.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>

#include "base/fail.h"
#include "base/files.h"
#include "base/text.h"
#include "recorder/format.h"

namespace glassine::cli {
namespace {

constexpr size_t kMostOutput = 1 << 20;

[[noreturn]] void be_the_child(const std::function<void()>& body, int output) {
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // In a group of its own, it gets no Ctrl-C.
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  ::dup2(::open("/dev/null", O_RDONLY), STDIN_FILENO);
  try {
    body();
    ::_exit(0);
  } catch (const std::exception& error) {
    tell_fact("error", error.what());
  }
  ::_exit(1);
}

// Waits a moment for output, and keeps the newest. Returns whether there was any.
bool collect_output(int pipe, int wait_ms, std::string& output) {
  pollfd waiting{.fd = pipe, .events = POLLIN};
  if (::poll(&waiting, 1, wait_ms) <= 0) return false;
  std::array<char, 1 << 16> piece{};
  const ssize_t count = ::read(pipe, piece.data(), piece.size());
  if (count <= 0) return false;
  output.append(piece.data(), count);
  if (output.size() > 2 * kMostOutput) output.erase(0, kMostOutput);
  return true;
}

void sort_output(std::string_view output, Trial& trial) {
  const std::vector<std::string_view> pieces = split(output, '\0');
  for (size_t i = 0; i < pieces.size(); ++i) {
    const size_t equals = pieces[i].find('=');
    if (i % 2 == 1 && equals != std::string_view::npos) {
      trial.facts[std::string(pieces[i].substr(0, equals))] = pieces[i].substr(equals + 1);
    } else {
      trial.output += pieces[i];
    }
  }
}

}  // namespace

std::string Trial::fact(std::string_view key) const {
  const auto found = facts.find(key);
  return found == facts.end() ? "" : found->second;
}

std::string Trial::failure() const {
  if (facts.contains("error")) return fact("error");
  std::string text = timed_out_after > 0 ? fmt::format("it did not end within {:g} s", timed_out_after)
                     : signal != 0
                         ? fmt::format("it was ended by signal {} ({})", signal, ::strsignal(signal))
                     : status != 0 ? fmt::format("it exited with status {}", status)
                                   : "it ended without an answer";
  const std::string_view last_line = trim(after_last(trim(output), "\n"));
  if (!last_line.empty()) text += ", after printing: " + shorten(last_line, 300);
  return text;
}

std::string Trial::remedy(const std::string& usual) const {
  return timed_out_after > 0 ? "On a busy machine, raise --timeout. Otherwise: " + usual : usual;
}

void tell_fact(std::string_view key, std::string_view value) {
  const std::string record = fmt::format("{0}{1}={2}{0}", '\0', key, value);
  if (::write(STDOUT_FILENO, record.data(), record.size()) < 0) ::_exit(1);
}

Trial try_function(const std::function<void()>& body, double seconds) {
  std::signal(SIGCHLD, SIG_DFL);  // Where it is ignored, the kernel discards the child's status.
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_system("cannot make a pipe", errno);
  // The writing end stays open here too, so that waiting for output always takes its time.
  const Descriptor reading(ends[0]), writing(ends[1]);
  const pid_t child = ::fork();
  if (child < 0) fail_system("cannot start a process", errno);
  if (child == 0) be_the_child(body, writing.get());
  ::setpgid(child, child);

  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  std::string output;
  siginfo_t end{};
  while (end.si_pid == 0 && std::chrono::steady_clock::now() < deadline) {
    collect_output(reading.get(), 2, output);
    ::waitid(P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT);
  }
  ::kill(-child, SIGKILL);
  ::waitpid(child, nullptr, WNOHANG);  // One that is stuck in a file system's call may never end.
  collect_output(reading.get(), 0, output);

  Trial trial;
  sort_output(output, trial);
  if (end.si_pid == 0) {
    trial.timed_out_after = seconds;
  } else {
    (end.si_code == CLD_EXITED ? trial.status : trial.signal) = end.si_status;
  }
  return trial;
}

Trial try_program(std::vector<std::string> command, double seconds) {
  return try_function(
      [&command] {
        for (const char* variable : {recorder::format::kFolderVariable, "MS_PROFILER_OPTIONS",
                                     "PROF_CONFIG_PATH", "MINDSPORE_DUMP_CONFIG"})
          ::unsetenv(variable);
        std::vector<char*> words(command.size() + 1);
        for (size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
        ::execv(words.front(), words.data());
        fail_system("cannot start it", errno);
      },
      seconds);
}

bool is_program(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0;
}

std::filesystem::path find_on_path(std::string_view program) {
  const char* folders = std::getenv("PATH");
  for (const std::filesystem::path folder : split(folders != nullptr ? folders : "", ':')) {
    if (folder.is_absolute() && is_program(folder / program)) return folder / program;
  }
  return {};
}

}  // namespace glassine::cli
