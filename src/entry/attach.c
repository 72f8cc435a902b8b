/* Sampling other processes. There is one such job at a time. */
#include "entry/routines.h"

#include "entry/profile.h"
#include "entry/r_values.h"
#include "entry/symbols.h"
#include "platform/clocks.h"
#include "sampling/outside.h"
#include "sampling/stack_sampler.h"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

enum { MOST_TARGETS = 512 };

static struct {
  recording *out;
  orders given;
  int n;
  target *targets[MOST_TARGETS];
} self;

static SEXP attach_close(void) {
  while (self.n > 0)
    target_close(self.targets[--self.n]);
  recording_close(self.out);
  self.out = NULL;
  return R_NilValue;
}

/* Gives the descriptor of the recording, or NULL. */
static SEXP attach_open(SEXP settings) {
  (void)attach_close();
  self.given = (orders){.spec = spec_of(settings),
                        .start_ns = clock_ns(CLOCK_MONOTONIC)};
  describe_own_r(&self.given);
  self.out = recording_open(NULL);
  return self.out == NULL ? R_NilValue
                          : Rf_ScalarInteger(recording_descriptor(self.out));
}

/* Gives the number of the refusal. Those that have gone make room. */
static SEXP attach_add(SEXP process) {
  refusal why = REFUSAL_memory;
  for (int i = self.n - 1; i > 0 && self.n == MOST_TARGETS; i--)
    if (!target_state_of(self.targets[i]).is_there) {
      target_close(self.targets[i]);
      self.targets[i] = self.targets[--self.n];
    }
  target *const one = self.n == MOST_TARGETS || self.out == NULL
                          ? NULL
                          : target_open(Rf_asInteger(process),
                                        self.n == 0 ? ROLE_main : ROLE_watched,
                                        &self.given, self.out, &why);
  if (one != NULL)
    self.targets[self.n++] = one;
  return Rf_ScalarInteger((int)why);
}

/* Says of the first whether it `is_there` and `is_charted`, and whether the
 * stop of any `was_refused`. */
static SEXP attach_watch(SEXP gap_ns, SEXP span_ns) {
  (void)targets_watch(self.targets, self.n, (int64_t)Rf_asReal(gap_ns),
                      (int64_t)Rf_asReal(span_ns));
  target_state state =
      self.n > 0 ? target_state_of(self.targets[0]) : (target_state){0};
  for (int i = 1; i < self.n; i++)
    state.was_refused |= target_state_of(self.targets[i]).was_refused;
  const char *names[] = {"is_there", "is_charted", "was_refused", ""};
  SEXP value = Rf_mkNamed(LGLSXP, names);
  LOGICAL(value)[0] = state.is_there;
  LOGICAL(value)[1] = state.is_charted;
  LOGICAL(value)[2] = state.was_refused;
  return value;
}

static SEXP attach_census(SEXP most_reads) {
  for (int i = 0; i < self.n; i++)
    if (target_state_of(self.targets[i]).is_there)
      target_census(self.targets[i],
                    (int64_t)(Rf_asReal(most_reads) / (i == 0 ? 1 : self.n)));
  return R_NilValue;
}

static SEXP attach_folder(void) {
  return Rf_mkString(self.n > 0 ? target_state_of(self.targets[0]).folder : "");
}

static SEXP attach_files(void) {
  SEXP value = PROTECT(Rf_allocVector(VECSXP, self.n));
  for (int i = 0; i < self.n; i++)
    SET_VECTOR_ELT(value, i, held_files(target_state_of(self.targets[i]).code));
  UNPROTECT(1);
  return value;
}

/* Has q been typed? While `listening`, the terminal gives each key at once. */
static SEXP attach_keys(SEXP listening) {
  static struct termios usual;
  static bool is_changed;
  if (!is_changed && tcgetpgrp(STDIN_FILENO) == getpgrp() &&
      tcgetattr(STDIN_FILENO, &usual) == 0) {
    struct termios keys = usual;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    is_changed = tcsetattr(STDIN_FILENO, TCSANOW, &keys) == 0;
  }
  char key = 0;
  struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  while (is_changed && key != 'q' && poll(&input, 1, 0) == 1 &&
         read(STDIN_FILENO, &key, 1) == 1)
    continue;
  if (is_changed && !Rf_asLogical(listening))
    is_changed = tcsetattr(STDIN_FILENO, TCSANOW, &usual) != 0;
  return Rf_ScalarLogical(key == 'q');
}

const R_CallMethodDef attach_routines[] = {
    ROUTINE(attach_open, 1),  ROUTINE(attach_add, 1),
    ROUTINE(attach_watch, 2), ROUTINE(attach_census, 1),
    ROUTINE(attach_files, 0), ROUTINE(attach_keys, 1),
    ROUTINE(attach_close, 0), ROUTINE(attach_folder, 0),
    END_OF_ROUTINES,
};
