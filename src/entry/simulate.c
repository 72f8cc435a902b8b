/* What can be simulated, and the processes of the simulating worker. */
#include "entry/routines.h"

#include "entry/handle.h"
#include "entry/r_values.h"
#include "platform/memory_map.h"
#include "rstack/own_process.h"
#include "sampling/simulated_sampler.h"
#include "simulate/callgrind_host.h"
#include "simulate/flop_decoder.h"
#include "simulate/simulated_events.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

static const char *as_path(SEXP path) {
  return Rf_translateChar(Rf_asChar(path));
}

/* Why this build cannot simulate, or with `flops`, cannot simulate those. */
static SEXP simulate_obstacle(SEXP flops) {
  const char *obstacle = callgrind_obstacle();
  if (!obstacle && Rf_asLogical(flops) == TRUE)
    obstacle = flop_decoder_open();
  return obstacle ? Rf_mkString(obstacle) : R_NilValue;
}

/* The bit of each model, by name. */
static SEXP simulate_models(void) {
  const char *names[] = {"caches",    "predictor",   "jumps",
                         "addresses", "write_backs", ""};
  const int bits[] = {MODEL_CACHES, MODEL_PREDICTOR, MODEL_JUMPS,
                      MODEL_ADDRESSES, MODEL_WRITE_BACKS};
  SEXP models = Rf_mkNamed(INTSXP, names);
  memcpy(INTEGER(models), bits, sizeof bits);
  return models;
}

/* Each simulated event, with the bits of the models that it needs. */
static SEXP simulate_events(void) {
  int n = 0;
  while (simulated_events[n].name)
    n++;
  const char *columns[] = {"event", "models", "flops", ""};
  SEXP table = PROTECT(Rf_mkNamed(VECSXP, columns));
  SEXP names = SET_VECTOR_ELT(table, 0, Rf_allocVector(STRSXP, n));
  SEXP models = SET_VECTOR_ELT(table, 1, Rf_allocVector(INTSXP, n));
  SEXP flops = SET_VECTOR_ELT(table, 2, Rf_allocVector(LGLSXP, n));
  for (int i = 0; i < n; i++) {
    const simulated_event *const event = &simulated_events[i];
    SET_STRING_ELT(names, i, Rf_mkChar(event->name));
    INTEGER(models)[i] = models_needed(event);
    LOGICAL(flops)[i] = decoding_needed(event) == DECODE_FLOPS;
  }
  UNPROTECT(1);
  return table;
}

/* The totals in a file that callgrind wrote, or what is wrong with it. */
static SEXP simulate_read_dump(SEXP path) {
  tallies found = {{0}, {0}};
  failure why;
  if (tally_dump(as_path(path), DECODE_NOTHING, NULL, &found, &why) !=
      STATUS_OK)
    return Rf_mkString(why.detail);
  const char *names[TALLY_TAKEN + 2] = {[TALLY_TAKEN] = "taken",
                                        [TALLY_TAKEN + 1] = ""};
  memcpy(names, cost_names, sizeof cost_names);
  SEXP totals = PROTECT(Rf_mkNamed(REALSXP, names));
  double *const values = REAL(totals);
  for (int i = 0; i <= TALLY_TAKEN; i++)
    values[i] = (double)found.main_thread[i] + (double)found.other_threads[i];
  UNPROTECT(1);
  return totals;
}

/* "portable", "stranded", "hash" for that of a hash table, "table" for the mark
 * by which a data.table knows itself, or "routine" with the name of a function
 * and its file. */
static SEXP simulate_pointer(SEXP pointer) {
  const void *const address = R_ExternalPtrAddr(pointer);
  if (address == NULL)
    return Rf_mkString("portable");
  if (address == (void *)pointer)
    return Rf_mkString("hash");
  if (address == (void *)R_NilValue &&
      TYPEOF(R_ExternalPtrProtected(pointer)) == EXTPTRSXP)
    return Rf_mkString("table");
  Dl_info found;
  if (dladdr(address, &found) == 0)
    return Rf_mkString("stranded");
  /* The placeholder that the definition of an S4 class holds. */
  if (strstr(found.dli_fname, "/methods/libs/"))
    return Rf_mkString("portable");
  if (R_ExternalPtrTag(pointer) != Rf_install("native symbol") ||
      found.dli_saddr != address)
    return Rf_mkString("stranded");
  SEXP words = PROTECT(Rf_allocVector(STRSXP, 3));
  SET_STRING_ELT(words, 0, Rf_mkChar("routine"));
  SET_STRING_ELT(words, 1, Rf_mkChar(found.dli_sname));
  SET_STRING_ELT(words, 2, Rf_mkChar(found.dli_fname));
  UNPROTECT(1);
  return words;
}

/* Is the file that is now at this canonical path mapped into memory? */
static SEXP simulate_is_mapped(SEXP path) {
  const char *const wanted = as_path(path);
  map_reader reader;
  bool mapped = false;
  if (memory_map_open(&reader, 0)) {
    for (map_region found; !mapped && memory_map_next(&reader, &found);)
      mapped = !found.deleted && strcmp(found.path, wanted) == 0;
    memory_map_close(&reader);
  }
  return Rf_ScalarLogical(mapped);
}

static SEXP simulate_toggle_counting(void) {
  callgrind_toggle_counting();
  return R_NilValue;
}

static SEXP simulate_has_counted(void) {
  return Rf_ScalarLogical(callgrind_has_started());
}

static SEXP simulate_start_sampling(SEXP pointer) {
  const handle *const self = handle_get(pointer);
  if (self == NULL)
    return state_failure_value("closed");
  failure why;
  return simulated_sampler_start(self->set, CHAR(STRING_ELT(self->events, 0)),
                                 own_r_code(), &why) == STATUS_OK
             ? R_NilValue
             : failure_value(&why);
}

/* FALSE if memory ran out. */
static SEXP simulate_stop_sampling(void) {
  const bool is_whole = simulated_sampler_stop();
  simulated_sampler_close();
  return Rf_ScalarLogical(is_whole);
}

static void on_death_of_parent(int signal_number) {
#ifdef __linux__
  (void)prctl(PR_SET_PDEATHSIG, signal_number);
#else
  (void)signal_number;
#endif
}

static void die_with_parent(void) {
  on_death_of_parent(SIGKILL);
  (void)signal(SIGTERM, SIG_DFL);
}

/* The worker leads a process group, which holds the programs that the code
 * started. */
static void end_group(int signal_number) {
  (void)signal_number;
  (void)kill(-getpid(), SIGKILL);
  (void)kill(getpid(), SIGKILL);
}

/* Where the worker answers, for forks whose own output goes elsewhere. */
static int to_caller = -1;

/* Nothing of a simulation may outlive an R that was killed. R's report of an
 * illegal instruction would only bury the caller's. */
static SEXP simulate_become_worker(void) {
  (void)signal(SIGTERM, end_group);
  on_death_of_parent(SIGTERM);
  (void)pthread_atfork(NULL, NULL, die_with_parent);
  (void)signal(SIGILL, SIG_DFL);
  callgrind_hold(true);
  to_caller = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
  return R_NilValue;
}

static SEXP simulate_wake_caller(void) {
  return Rf_ScalarLogical(write(to_caller, "\n", 1) == 1);
}

/* Callgrind would take a tenth of a short call to translate R's connections. */
static SEXP simulate_write(SEXP bytes, SEXP unfinished, SEXP path) {
  const int file =
      open(as_path(unfinished), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (file < 0)
    return Rf_ScalarLogical(FALSE);
  const size_t size = (size_t)XLENGTH(bytes);
  size_t done = 0;
  for (ssize_t n = 1; done < size && (n > 0 || errno == EINTR);) {
    n = write(file, RAW(bytes) + done, size - done);
    done += n > 0 ? (size_t)n : 0;
  }
  return Rf_ScalarLogical(close(file) == 0 && done == size &&
                          rename(as_path(unfinished), as_path(path)) == 0);
}

static void end_process(void) {
  (void)kill(getpid(), SIGKILL);
}

/* Leaves without R's clean-up, which would remove the parent's files, and
 * without callgrind's, which would write out all its counts. */
static SEXP simulate_end_child(void) {
  (void)fflush(NULL);
  callgrind_natively(end_process);
  end_process();
  return R_NilValue;
}

static void redirect(int descriptor, const char *path, int flags) {
  const int opened = open(path, flags, 0600);
  if (opened < 0 || dup2(opened, descriptor) < 0)
    simulate_end_child();
  else
    close(opened);
}

static void answer(int ending) {
  char line[64];
  const int n = snprintf(line, sizeof line, "\npbdPAPI finished %d\n",
                         WIFSIGNALED(ending) ? WTERMSIG(ending) : 0);
  while (write(STDOUT_FILENO, line, (size_t)n) < 0 && errno == EINTR)
    continue;
}

/* One letter, or 0 once the caller has gone. */
static char next_command(void) {
  char command = 0;
  while (read(STDIN_FILENO, &command, 1) < 0 && errno == EINTR)
    continue;
  return command;
}

/* R does nothing between two calls, so they start from the very same heap. */
/* Waits for the caller's commands. Gives "load", "end" or "unforked" in the
 * worker, or "run" in a fork of it whose output goes to the two files. */
static SEXP simulate_await(SEXP out_path, SEXP error_path) {
  static bool loading;
  const char *const out = as_path(out_path);
  const char *const error = as_path(error_path);
  (void)fflush(NULL);
  if (loading)
    answer(0);
  char command = 0;
  while ((command = next_command()) == 'r') {
    const pid_t child = fork();
    if (child < 0)
      return Rf_mkString("unforked");
    if (child == 0) {
      callgrind_hold(false);
      redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
      redirect(STDOUT_FILENO, out, O_WRONLY | O_CREAT | O_APPEND);
      redirect(STDERR_FILENO, error, O_WRONLY | O_CREAT | O_APPEND);
      return Rf_mkString("run");
    }
    int ending = 0;
    while (waitpid(child, &ending, 0) < 0 && errno == EINTR)
      continue;
    answer(ending);
  }
  loading = command == 'l';
  return Rf_mkString(loading ? "load" : "end");
}

const R_CallMethodDef simulate_routines[] = {
    ROUTINE(simulate_obstacle, 1),        ROUTINE(simulate_events, 0),
    ROUTINE(simulate_read_dump, 1),       ROUTINE(simulate_pointer, 1),
    ROUTINE(simulate_toggle_counting, 0), ROUTINE(simulate_has_counted, 0),
    ROUTINE(simulate_start_sampling, 1),  ROUTINE(simulate_stop_sampling, 0),
    ROUTINE(simulate_become_worker, 0),   ROUTINE(simulate_wake_caller, 0),
    ROUTINE(simulate_write, 3),           ROUTINE(simulate_end_child, 0),
    ROUTINE(simulate_await, 2),           ROUTINE(simulate_is_mapped, 1),
    ROUTINE(simulate_models, 0),          END_OF_ROUTINES,
};
