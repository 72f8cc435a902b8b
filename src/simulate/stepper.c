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

/* Nothing uses it, and the lower number is taken first. */
enum { IGNORED_SIGNAL = SIGSTKFLT };
enum { KERNEL_ACTION_WORDS = 4, KERNEL_MASK_SIZE = 8 };
/* Turns of unequal length keep step with no loop. */
enum { LEAST_JUMPS = 128, JUMP_RANGE = 128 };

/* Yields, and uses up part of the short turn with a number of jumps, below 256.
 * No conditional branch disturbs the simulated predictor. */
#ifdef __x86_64__
#define REGISTERS(context) (context)->uc_mcontext.gregs
#define NEXT_ADDRESS(context) (context)->uc_mcontext.gregs[REG_RIP]
#define SHORTEN_TURN(jumps)                                                    \
  __asm__ volatile("pause\n lea 2f(%%rip), %%rax\n lea (%%rax,%0,2), %%rax\n"  \
                   "notrack jmp *%%rax\n 1: jmp 3f\n 2: jmp 1b\n"              \
                   ".rept 255\n jmp .-2\n .endr\n 3:"                          \
                   :                                                           \
                   : "r"(jumps)                                                \
                   : "rax")
#else
#define REGISTERS(context) (context)->uc_mcontext.regs
#define NEXT_ADDRESS(context) (context)->uc_mcontext.pc
#define SHORTEN_TURN(jumps)                                                    \
  __asm__ volatile("yield\n adr x16, 1f\n add x16, x16, %0, lsl 2\n br x16\n"  \
                   "1: b 2f\n .rept 255\n b .-4\n .endr\n 2:"                  \
                   :                                                           \
                   : "r"(jumps)                                                \
                   : "x16")
#endif

/* What the handler touches shares a line of the simulated cache. */
static _Alignas(64) struct {
  const ucontext_t *context;
  step_plan plan;
  uint64_t jumps;
} shared;

static struct {
  step_plan (*volatile look)(const step *);
  int signal_number;
  pid_t process, thread;
  uint64_t steps;
  uint64_t last_registers;
  uint64_t programs_action[KERNEL_ACTION_WORDS]; /* for SIGPROF */
  struct sigaction old_action;
} self;

static void exchange_profiler_action(const uint64_t *action, uint64_t *old) {
  (void)syscall(SYS_rt_sigaction, SIGPROF, action, old, KERNEL_MASK_SIZE);
}

/* The kernel has Valgrind's handlers in place of the program's. R's handler of
 * SIGPROF expects to find itself there, and installs itself again. */
static void look_natively(void) {
  shared.plan = (step_plan){0};
  if (self.look == NULL || syscall(SYS_gettid) != self.thread)
    return;
  const int saved_errno = errno;
  const ucontext_t *const context = shared.context;
  const uint64_t address = (uint64_t)NEXT_ADDRESS(context);
  const uint64_t registers = hash_word(
      hash_bytes(REGISTERS(context), sizeof REGISTERS(context)), address);
  const step now = {context, address, registers == self.last_registers};
  self.last_registers = now.stalled ? 0 : registers;

  uint64_t valgrinds_action[KERNEL_ACTION_WORDS];
  exchange_profiler_action(self.programs_action, valgrinds_action);
  shared.plan = self.look(&now);
  exchange_profiler_action(valgrinds_action, NULL);

  shared.jumps = LEAST_JUMPS + (hash_word(1, ++self.steps) >> 32) % JUMP_RANGE;
  if (!now.stalled) {
    (void)syscall(SYS_tgkill, self.process, self.thread, IGNORED_SIGNAL);
    (void)syscall(SYS_tgkill, self.process, self.thread, self.signal_number);
  }
  errno = saved_errno;
}

/* Callgrind resumes counting by itself when a handler returns. */
static void on_step(int number, siginfo_t *info, void *context) {
  CALLGRIND_TOGGLE_COLLECT;
  (void)number;
  (void)info;
  shared.context = context;
  exchange_profiler_action(NULL, self.programs_action);
  callgrind_natively(look_natively);
  if (shared.plan.then != NULL)
    shared.plan.then();
  if (shared.plan.short_turn)
    SHORTEN_TURN(shared.jumps);
}

void stepper_start(int signal_number, step_plan (*look)(const step *)) {
  memset(&self, 0, sizeof self);
  self.signal_number = signal_number;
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
  (void)sigaction(signal_number, &action, NULL);
  self.look = look;
  (void)raise(signal_number);
}

void stepper_stop(void) {
  if (self.look == NULL)
    return;
  self.look = NULL;
  /* Ignoring a signal discards one that is pending. */
  (void)signal(IGNORED_SIGNAL, SIG_IGN);
  (void)sigaction(IGNORED_SIGNAL, &self.old_action, NULL);
}

uint64_t stepper_entry(void) {
  return (uintptr_t)on_step;
}

#endif
