// Runs part of a test in a forked child.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace support {

/// Forks a child that exits with 0 if `action()` returns true, and with 1 if it returns false or throws. SIGALRM ends a
/// child that deadlocks.
template <class Action>
pid_t start_child(const Action& action) {
  const pid_t pid = fork();
  if (pid != 0) return pid;
  constexpr unsigned kTimeoutSeconds = 60;
  // Catch2's handlers would report a signal as a failure of the parent's test.
  for (const int signal_number : {SIGINT, SIGTERM}) std::signal(signal_number, SIG_DFL);
  alarm(kTimeoutSeconds);
  try {
    _exit(action() ? 0 : 1);
  } catch (...) {
    _exit(1);
  }
}

/// Returns the child's exit status, or the negated number of the signal that ended it.
inline int wait_for_child(pid_t pid) {
  int status = 0;
  if (waitpid(pid, &status, 0) != pid) return 1;
  return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace support
