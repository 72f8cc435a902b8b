#include "sampling/last_words.h"

#include <signal.h>
#include <stdlib.h>

static void (*listener)(const void *context);
static struct sigaction earlier[NSIG];

static void on_exit_call(void) {
  listener(NULL);
}

static void on_fault(int number, siginfo_t *info, void *context) {
  const struct sigaction *const next = &earlier[number];
  listener(context);
  if (next->sa_handler == SIG_DFL) {
    (void)signal(number, SIG_DFL);
    (void)raise(number);
  } else if (next->sa_flags & SA_SIGINFO) {
    next->sa_sigaction(number, info, context);
  } else {
    next->sa_handler(number);
  }
}

void last_words_listen(void (*say)(const void *context), bool faults) {
  static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
  if (listener != NULL)
    return;
  listener = say;
  (void)atexit(on_exit_call);
  for (size_t i = 0; faults && i < sizeof numbers / sizeof *numbers; i++) {
    struct sigaction action;
    if (sigaction(numbers[i], NULL, &action) != 0 ||
        action.sa_handler == SIG_IGN)
      continue;
    earlier[numbers[i]] = action;
    action.sa_sigaction = on_fault;
    action.sa_flags |= SA_SIGINFO | SA_ONSTACK;
    (void)sigaction(numbers[i], &action, NULL);
  }
}
