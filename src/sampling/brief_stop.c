#include "sampling/brief_stop.h"

#ifdef CAN_UNWIND

#include "platform/clocks.h"

#include <elf.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

static const int64_t SPIN_NS = 200000, PATIENCE_NS = 2000000000;
/* The kernel begins such a call again, unless a handler of a signal runs. */
enum { RESTART_WITHOUT_HANDLER = 514 };

typedef struct user_regs_struct registers;

#ifdef __x86_64__

static void copy_registers(const registers *from, mcontext_t *to) {
  const unsigned long long all[] = {
      from->r8,  from->r9,  from->r10, from->r11, from->r12, from->r13,
      from->r14, from->r15, from->rdi, from->rsi, from->rbp, from->rbx,
      from->rdx, from->rax, from->rcx, from->rsp, from->rip};
  memcpy(to->gregs, all, sizeof all);
}

static bool mend_wait(pid_t thread, registers *at) {
  (void)thread;
  if ((int64_t)at->orig_rax < 0 || (int64_t)at->rax != -EINTR ||
      at->orig_rax == SYS_close)
    return false;
  at->rax = (uint64_t)-RESTART_WITHOUT_HANDLER;
  return true;
}

#else

static void copy_registers(const registers *from, mcontext_t *to) {
  memcpy(to->regs, from->regs, sizeof from->regs);
  to->sp = from->sp;
  to->pc = from->pc;
}

/* The result has taken the place of the first argument, which is lost. */
static bool mend_wait(pid_t thread, registers *at) {
  (void)thread;
  (void)at;
  return false;
}

#endif

/* The state is left for a parent to collect, if this process is that. */
static bool await_stop(pid_t thread, siginfo_t *state) {
  static const struct timespec moment = {0, 100000};
  const int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
  for (int64_t waited_ns = 0; waited_ns < PATIENCE_NS;
       waited_ns = clock_ns(CLOCK_MONOTONIC) - start_ns) {
    state->si_pid = 0;
    if (waitid(P_PID, (id_t)thread, state,
               WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 ||
        state->si_pid != 0)
      return state->si_code == CLD_TRAPPED && state->si_pid != 0;
    if (waited_ns < SPIN_NS)
      (void)sched_yield();
    else
      (void)nanosleep(&moment, NULL);
  }
  return false;
}

/* A wait that began just as the stop was asked for has ended in an error. */
stop_outcome stop_begin(brief_stop *self, pid_t thread) {
  siginfo_t state;
  if (ptrace(PTRACE_SEIZE, thread, 0, 0) != 0)
    return STOP_REFUSED;
  if (ptrace(PTRACE_INTERRUPT, thread, 0, 0) != 0 ||
      !await_stop(thread, &state))
    return STOP_PENDING;
  const bool is_ours = state.si_status == (PTRACE_EVENT_STOP << 8 | SIGTRAP);
  self->thread = thread;
  self->signal = state.si_status >> 8 == 0 ? state.si_status : 0;
  registers at = {0};
  const struct iovec set = {&at, sizeof at};
  if (ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &set) == 0 &&
      (is_ours || self->signal != 0) && mend_wait(thread, &at))
    (void)ptrace(PTRACE_SETREGSET, thread, NT_PRSTATUS, &set);
  copy_registers(&at, &self->registers.uc_mcontext);
  return STOPPED;
}

void stop_end(const brief_stop *self) {
  (void)ptrace(PTRACE_DETACH, self->thread, 0, (long)self->signal);
}

#endif
