#include "simulate/stepper.h"

#include "simulate/callgrind_host.h"

#ifdef CAN_SIMULATE

#include "platform/hash.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

/* A real trap or fault ends the process even while its signal is ignored. */
enum { STEP_SIGNAL = SIGTRAP, IGNORED_SIGNAL = SIGFPE };
/* A Valgrind that took signals otherwise would never let the thread move. */
enum { MOST_STEPS_IN_PLACE = 8 };
/* Turns of unequal length keep step with no loop. */
enum { LEAST_JUMPS = 128, JUMP_RANGE = 128 };

/* Yields, and uses up part of the short turn with a number of jumps, below 256.
 * Yields again, in case a new turn has begun meanwhile. No conditional branch
 * disturbs the simulated predictor. */
#ifdef __x86_64__
#define NEXT_ADDRESS(context) (context)->uc_mcontext.gregs[REG_RIP]
#define SHORTEN_TURN(jumps)                                                    \
  __asm__ volatile("pause\n lea 2f(%%rip), %%rax\n lea (%%rax,%0,2), %%rax\n"  \
                   "notrack jmp *%%rax\n 1: jmp 3f\n 2: jmp 1b\n"              \
                   ".rept 255\n jmp .-2\n .endr\n 3: pause"                    \
                   :                                                           \
                   : "r"(jumps)                                                \
                   : "rax")
#else
#define NEXT_ADDRESS(context) (context)->uc_mcontext.pc
#define SHORTEN_TURN(jumps)                                                    \
  __asm__ volatile("yield\n adr x16, 1f\n add x16, x16, %0, lsl 2\n br x16\n"  \
                   "1: b 2f\n .rept 255\n b .-4\n .endr\n 2: yield"            \
                   :                                                           \
                   : "r"(jumps)                                                \
                   : "x16")
#endif

/* What the handler touches shares a line of the simulated cache. */
static _Alignas(64) struct {
  const ucontext_t *context;
  step_plan plan;
  uint64_t jumps;
  int signal_number;
} shared;

static struct {
  step_plan (*volatile look)(const step *);
  int wait_signal;
  pid_t process, thread;
  uint64_t steps;
  uint64_t first_address;
  bool has_moved, is_at_wait;
  struct sigaction old_action;
} self;

static void send(int signal_number) {
  (void)syscall(SYS_tgkill, self.process, self.thread, signal_number);
}

/* The signal for waits stays pending in the kernel until Valgrind unblocks it
 * for a system call, which is then begun again. The next step follows at once,
 * and must let that call pass. */
static void step_natively(void) {
  shared.plan = (step_plan){0};
  if (self.look == NULL || syscall(SYS_gettid) != self.thread)
    return;
  const int saved_errno = errno;
  const step now = {shared.context, (uint64_t)NEXT_ADDRESS(shared.context),
                    shared.signal_number != STEP_SIGNAL};
  if (self.steps++ == 0)
    self.first_address = now.address;
  self.has_moved |= now.address != self.first_address;
  shared.jumps = LEAST_JUMPS + (hash_word(1, self.steps) >> 32) % JUMP_RANGE;
  shared.plan = self.is_at_wait ? (step_plan){true, NULL} : self.look(&now);
  if (!now.is_wait && (self.has_moved || self.steps < MOST_STEPS_IN_PLACE)) {
    send(IGNORED_SIGNAL);
    send(STEP_SIGNAL);
    if (self.wait_signal != 0 && !self.is_at_wait)
      send(self.wait_signal);
  }
  self.is_at_wait = now.is_wait;
  errno = saved_errno;
}

/* Callgrind resumes counting by itself when a handler returns. */
static void on_step(int number, siginfo_t *info, void *context) {
  CALLGRIND_TOGGLE_COLLECT;
  (void)info;
  shared.context = context;
  shared.signal_number = number;
  callgrind_natively(step_natively);
  if (shared.plan.then != NULL)
    shared.plan.then();
  if (shared.plan.short_turn)
    SHORTEN_TURN(shared.jumps);
}

void stepper_start(step_plan (*look)(const step *), int wait_signal) {
  memset(&self, 0, sizeof self);
  self.wait_signal = wait_signal;
  self.process = getpid();
  self.thread = (pid_t)syscall(SYS_gettid);
  const struct sigaction ignore = {.sa_handler = SIG_IGN};
  (void)sigaction(IGNORED_SIGNAL, &ignore, &self.old_action);
  /* Just after a longjmp(), callgrind still has the frames that were left, and
   * fails if a handler runs above them. R's other stack lies below them all. */
  struct sigaction action = {.sa_sigaction = on_step,
                             .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
  (void)sigfillset(&action.sa_mask);
  (void)sigdelset(&action.sa_mask, SIGSEGV);
  (void)sigaction(STEP_SIGNAL, &action, NULL);
  if (wait_signal != 0)
    (void)sigaction(wait_signal, &action, NULL);
  self.look = look;
  (void)raise(STEP_SIGNAL);
}

/* One step may still be in the queue. */
void stepper_stop(void) {
  if (self.look == NULL)
    return;
  self.look = NULL;
  (void)signal(STEP_SIGNAL, SIG_IGN);
  (void)sigaction(IGNORED_SIGNAL, &self.old_action, NULL);
  if (self.wait_signal != 0)
    (void)signal(self.wait_signal, SIG_IGN);
}

uint64_t stepper_entry(void) {
  return (uintptr_t)on_step;
}

#endif
