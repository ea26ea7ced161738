#include "runtime/process/interruption.h"

#include <csignal>

namespace glassine {
namespace {

struct sigaction interpreters_action;

void note_interruption(int number) {
  // Another thread may have forked meanwhile, and its child keeps this handler.
  using enum detail::Watch;
  if (detail::Watch seen = detail::watch; seen != none)
    detail::watch.compare_exchange_strong(seen, seen == patient ? waiting : interrupted);
  interpreters_action.sa_handler(number);
}

}  // namespace

constinit thread_local bool stops_at_ctrl_c = false;
constinit std::atomic<detail::Watch> detail::watch{Watch::none};
constinit thread_local bool detail::is_watched = false;

bool InterruptionWatch::begin(bool is_patient) {
  struct sigaction action{};
  if (!stops_at_ctrl_c || detail::watch != detail::Watch::none || ::sigaction(SIGINT, nullptr, &action) != 0)
    return false;
  if ((action.sa_flags & SA_SIGINFO) != 0 || action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
    return false;
  interpreters_action = action;
  detail::is_watched = true;
  detail::watch = is_patient ? detail::Watch::patient : detail::Watch::waiting;
  action.sa_handler = note_interruption;
  ::sigaction(SIGINT, &action, nullptr);
  return true;
}

void InterruptionWatch::end() {
  ::sigaction(SIGINT, &interpreters_action, nullptr);
  detail::watch = detail::Watch::none;
  detail::is_watched = false;
}

}  // namespace glassine
