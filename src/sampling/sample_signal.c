#include "sampling/sample_signal.h"

#ifdef __linux__

#include "platform/import_hook.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { N_STACKS = 16, STACK_SIZE = 1 << 17 };
static const uint64_t ALL_BUT_FAULTS = ~(UINT64_C(1) << (SIGSEGV - 1));

/* As the kernel has it. The C library's functions refuse this signal. */
typedef struct {
  void (*handler)(int, siginfo_t *, void *);
  unsigned long flags;
  void (*restorer)(void);
  uint64_t mask;
} kernel_action;

typedef struct {
  siginfo_t *info;
  void *context;
} arrival;

static struct {
  sample_handler *handler;
  kernel_action libraries;
  pthread_t r_thread;
  char *_Atomic stacks;
  atomic_bool is_taken[N_STACKS];
} self;

static bool set_action(int number, const kernel_action *now,
                       kernel_action *before) {
  return syscall(SYS_rt_sigaction, number, now, before, sizeof now->mask) == 0;
}

uint64_t signals_block(void) {
  uint64_t before = 0;
  (void)syscall(SYS_rt_sigprocmask, SIG_BLOCK, &ALL_BUT_FAULTS, &before,
                sizeof before);
  return before;
}

void signals_restore(uint64_t before) {
  (void)syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
}

static bool pass_on(siginfo_t *info, void *context) {
  if (info->si_code == SI_TKILL && self.libraries.handler != NULL)
    self.libraries.handler(SAMPLE_SIGNAL, info, context);
  return info->si_code == SI_TKILL;
}

/* A counter may overflow many times during one sample, and each is queued. */
static void drain(void *context) {
  static const uint64_t ours = UINT64_C(1) << (SAMPLE_SIGNAL - 1);
  static const struct timespec no_time;
  siginfo_t info;
  while (syscall(SYS_rt_sigtimedwait, &ours, &info, &no_time, sizeof ours) > 0)
    (void)pass_on(&info, context);
}

static void answer(const arrival *one) {
  const int saved_errno = errno;
  if (one->info->si_code != SI_TIMER)
    drain(one->context);
  self.handler(one->info->si_code == SI_TIMER, one->context);
  errno = saved_errno;
}

#if defined(__x86_64__) || defined(__aarch64__)
void pbdpapi_call_on(const arrival *one, void (*function)(const arrival *),
                     char *top);
__asm__(".pushsection .text\n.balign 16\n.globl pbdpapi_call_on\n"
        ".hidden pbdpapi_call_on\npbdpapi_call_on:\n"
#ifdef __x86_64__
        "push %rbp\nmov %rsp, %rbp\nmov %rdx, %rsp\ncall *%rsi\nleave\nret\n"
#else
        "stp x29, x30, [sp, -16]!\nmov x29, sp\nmov sp, x2\nblr x1\n"
        "mov sp, x29\nldp x29, x30, [sp], 16\nret\n"
#endif
        ".popsection");
#else
#define pbdpapi_call_on(one, function, top) function(one)
#endif

/* A library's thread may have a stack of a few kilobytes. If no other is free,
 * its next sample stands for this one too. */
static void on_signal(int number, siginfo_t *info, void *context) {
  (void)number;
  const arrival one = {info, context};
  if (pass_on(info, context))
    return;
  if (pthread_equal(pthread_self(), self.r_thread)) {
    answer(&one);
    return;
  }
  for (size_t i = 0; self.stacks != NULL && i < N_STACKS; i++)
    if (!atomic_exchange(&self.is_taken[i], true)) {
      pbdpapi_call_on(&one, answer, self.stacks + (i + 1) * STACK_SIZE);
      self.is_taken[i] = false;
      return;
    }
}

static void *never_run(void *unused) {
  return unused;
}

/* glibc sets its handler as it is first asked for a thread, even one that is
 * too large to be made. */
static void let_library_go_first(void) {
  pthread_attr_t attributes;
  pthread_t thread;
  (void)pthread_attr_init(&attributes);
  (void)pthread_attr_setstacksize(&attributes, SIZE_MAX / 2);
  if (pthread_create(&thread, &attributes, never_run, NULL) == 0)
    (void)pthread_join(thread, NULL);
  (void)pthread_attr_destroy(&attributes);
}

bool sample_signal_claim(sample_handler *handler) {
  self.r_thread = pthread_self();
  if (self.handler != NULL && !sample_signal_is_lost())
    return true;
  if (self.handler == NULL) {
    pin_own_code();
    let_library_go_first();
    (void)set_action(SAMPLE_SIGNAL, NULL, &self.libraries);
    if ((self.libraries.flags & SA_SIGINFO) == 0)
      self.libraries.handler = NULL;
  }
  self.handler = handler;
  /* Whatever the C library has set shows how it returns from a handler. */
  struct sigaction any;
  kernel_action action;
  if (sigaction(SIGPWR, NULL, &any) != 0 ||
      sigaction(SIGPWR, &any, NULL) != 0 || !set_action(SIGPWR, NULL, &action))
    return false;
  action.handler = on_signal;
  action.flags &= ~(unsigned long)(SA_NODEFER | SA_RESETHAND);
  action.flags |= SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  action.mask = ALL_BUT_FAULTS;
  return set_action(SAMPLE_SIGNAL, &action, NULL);
}

bool sample_signal_is_lost(void) {
  kernel_action now;
  return set_action(SAMPLE_SIGNAL, NULL, &now) && now.handler != on_signal;
}

bool sample_signal_expect_threads(void) {
  if (self.stacks != NULL)
    return true;
  char *const stacks =
      mmap(NULL, (size_t)N_STACKS * STACK_SIZE, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  self.stacks = stacks == MAP_FAILED ? NULL : stacks;
  return self.stacks != NULL;
}

#endif
