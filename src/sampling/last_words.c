#include "sampling/last_words.h"

#include "platform/faults.h"

#include <stdlib.h>

static void (*listener)(const void *context);
static struct sigaction earlier[NSIG];

static void on_exit_call(void) {
  listener(NULL);
}

static void on_fault(int number, siginfo_t *info, void *context) {
  listener(context);
  fault_pass_on(&earlier[number], number, info, context);
}

void last_words_listen(void (*say)(const void *context), bool faults) {
  static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
  if (listener != NULL)
    return;
  listener = say;
  (void)atexit(on_exit_call);
  for (size_t i = 0; faults && i < sizeof numbers / sizeof *numbers; i++) {
    struct sigaction action;
    if (sigaction(numbers[i], NULL, &action) == 0 &&
        action.sa_handler != SIG_IGN)
      fault_intercept(numbers[i], on_fault, &earlier[numbers[i]]);
  }
}
