#include "platform/faults.h"

#include "platform/pages.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static bool is_in_charge(int number, fault_handler *handler,
                         struct sigaction *now) {
  return sigaction(number, NULL, now) == 0 && now->sa_sigaction == handler;
}

void fault_intercept(int number, fault_handler *handler,
                     struct sigaction *next) {
  struct sigaction action;
  if (is_in_charge(number, handler, &action))
    return;
  *next = action;
  action.sa_sigaction = handler;
  action.sa_flags |= SA_SIGINFO | SA_ONSTACK;
  (void)sigaction(number, &action, NULL);
}

void fault_pass_on(const struct sigaction *next, int number, siginfo_t *info,
                   void *context) {
  if (next->sa_handler == SIG_IGN && info->si_code <= 0)
    return;
  if (next->sa_handler == SIG_DFL || next->sa_handler == SIG_IGN) {
    (void)signal(number, SIG_DFL);
    (void)raise(number);
  } else if (next->sa_flags & SA_SIGINFO) {
    next->sa_sigaction(number, info, context);
  } else {
    next->sa_handler(number);
  }
}

static struct {
  struct sigaction next;
  _Atomic pthread_t reader;
  _Atomic uint64_t start, size;
  void *volatile zeros[2]; /* one read may span two pages */
} forgiven;

static void drop_older_zeros(void *newer) {
  pages_close(forgiven.zeros[0], (size_t)getpagesize());
  forgiven.zeros[0] = forgiven.zeros[1];
  forgiven.zeros[1] = newer;
}

/* The page lands elsewhere if the heap has grown again, which is as good. */
static bool put_zeros_at(uint64_t address) {
  const int saved_errno = errno;
  const size_t size = (size_t)getpagesize();
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void *const page = mmap((void *)(uintptr_t)(address - address % size), size,
                          PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page != MAP_FAILED)
    drop_older_zeros(page);
  errno = saved_errno;
  return page != MAP_FAILED;
}

static void on_fault(int number, siginfo_t *info, void *context) {
  const uint64_t address = (uintptr_t)info->si_addr;
  if (info->si_code != SEGV_MAPERR ||
      address - forgiven.start >= forgiven.size ||
      !pthread_equal(pthread_self(), forgiven.reader) || !put_zeros_at(address))
    fault_pass_on(&forgiven.next, number, info, context);
}

void faults_forgive(uint64_t start, uint64_t end) {
  forgiven.reader = pthread_self();
  forgiven.start = start;
  forgiven.size = end - start;
  fault_intercept(SIGSEGV, on_fault, &forgiven.next);
}

/* A handler that another thread has set meanwhile stays. */
void faults_stop_forgiving(void) {
  struct sigaction now;
  if (atomic_exchange(&forgiven.size, 0) == 0)
    return;
  drop_older_zeros(NULL);
  drop_older_zeros(NULL);
  if (is_in_charge(SIGSEGV, on_fault, &now))
    (void)sigaction(SIGSEGV, &forgiven.next, NULL);
}
