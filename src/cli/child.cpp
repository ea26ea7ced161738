#include "cli/child.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/fail.h"

namespace glassine::cli {
namespace {

// Holds back the signals that we wait for. No handlers are needed, so none can race with the child's exit.
class HeldSignals {
 public:
  HeldSignals() {
    sigemptyset(&held_);
    for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
      sigaddset(&held_, number);
    // Where SIGCHLD is ignored, the kernel discards the child's status.
    std::signal(SIGCHLD, SIG_DFL);
    ::sigprocmask(SIG_BLOCK, &held_, &before_);
  }

  // The signal that ended the child may still be pending here, and must not end the export too.
  ~HeldSignals() {
    const timespec no_wait{};
    while (::sigtimedwait(&held_, nullptr, &no_wait) > 0) {
    }
    ::sigprocmask(SIG_SETMASK, &before_, nullptr);
  }

  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;

  const sigset_t& mask_before() const { return before_; }

  siginfo_t wait() const {
    siginfo_t signal{};
    while (::sigwaitinfo(&held_, &signal) < 0) {
    }
    return signal;
  }

 private:
  sigset_t held_{}, before_{};
};

std::string_view remedy_for(int error_number) {
  if (error_number == ENOENT) return "; check its spelling, PATH, and a script's #! line";
  if (error_number == EACCES) return "; make it executable, or put its interpreter before it";
  if (error_number == ENOEXEC) return "; give it a #! line, or put its interpreter before it";
  return "";
}

pid_t spawn(std::vector<std::string>& command, const sigset_t& mask) {
  std::vector<char*> words(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &mask);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error_number =
      ::posix_spawnp(&child, command.front().c_str(), nullptr, &attributes, words.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  if (error_number != 0) {
    fail(ErrorKind::io, fmt::format("cannot start '{}': {}{}", command.front(), std::strerror(error_number),
                                    remedy_for(error_number)));
  }
  return child;
}

// The terminal signals the whole foreground group, so the child has its Ctrl-C already, and a second would
// cut its clean-up short. A hang-up, though, reaches only the session's leader.
bool should_forward(const siginfo_t& signal, pid_t child) {
  if (signal.si_signo == SIGCHLD) return false;
  if (signal.si_code != SI_KERNEL) return signal.si_pid != child;
  return ::getpgid(child) != ::getpgrp() || (signal.si_signo == SIGHUP && ::getsid(0) == ::getpid());
}

}  // namespace

Ending run_child(std::vector<std::string> command, const std::function<void(int pid)>& on_start,
                 const std::function<void()>& on_end) {
  const HeldSignals signals;
  const pid_t child = spawn(command, signals.mask_before());
  on_start(child);
  for (;;) {
    const siginfo_t signal = signals.wait();
    if (should_forward(signal, child)) ::kill(child, signal.si_signo);
    siginfo_t end{};
    if (::waitid(P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT) != 0)
      fail_system("cannot wait for the program", errno);
    if (end.si_pid == 0) continue;
    on_end();
    ::waitpid(child, nullptr, 0);
    if (end.si_code != CLD_EXITED) return {.status = 128 + end.si_status, .signal = end.si_status};
    return {.status = end.si_status};
  }
}

}  // namespace glassine::cli
