#include "platform/fork_guard.h"

#include <pthread.h>
#include <stddef.h>

static unsigned generation = 1;

static void enter_child(void) {
  generation++;
}

void fork_guard_install(void) {
  (void)pthread_atfork(NULL, NULL, enter_child);
}

unsigned fork_generation(void) {
  return generation;
}
