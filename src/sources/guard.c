#include "sources/guard.h"

#include "platform/fork_guard.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

static volatile sig_atomic_t depth;
static pthread_mutex_t mutex;
static int n_sharers;
static unsigned generation;

/* A forked child has none of the threads, and perhaps a locked mutex. */
static bool is_shared(void) {
  return n_sharers > 0 && generation == fork_generation();
}

void sources_enter(void) {
  depth = depth + 1;
  atomic_signal_fence(memory_order_seq_cst);
  if (is_shared() && depth == 1)
    sources_lock();
}

void sources_leave(void) {
  if (is_shared() && depth == 1)
    sources_unlock();
  atomic_signal_fence(memory_order_seq_cst);
  depth = depth - 1;
}

bool sources_busy(void) {
  return depth > 0;
}

void sources_share(bool shared) {
  if (generation != fork_generation()) {
    generation = fork_generation();
    n_sharers = 0;
    (void)pthread_mutex_init(&mutex, NULL);
  }
  n_sharers += shared ? 1 : -1;
}

void sources_lock(void) {
  (void)pthread_mutex_lock(&mutex);
}

void sources_unlock(void) {
  (void)pthread_mutex_unlock(&mutex);
}
