/* The process of a script. */
#include "entry/routines.h"

#include "platform/process_facts.h"
#include "platform/process_tree.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Gives the status as a shell would. R's system() gives the same for a signal
 * as for an exit with its number. */
static SEXP script_launch(SEXP command) {
  // NOLINTNEXTLINE(cert-env33-c): R has quoted every word
  const int result = system(Rf_translateChar(STRING_ELT(command, 0)));
  return Rf_ScalarInteger(result == -1          ? NA_INTEGER
                          : WIFSIGNALED(result) ? 128 + WTERMSIG(result)
                                                : WEXITSTATUS(result));
}

static SEXP script_end_with(SEXP parent) {
  end_with_parent(Rf_asInteger(parent));
  return R_NilValue;
}

/* The input of inst/rpapi/guard.sh, which only this process may hold. A socket,
 * since writing to a pipe raises a signal if the guard is gone. */
static int guard = -1;

static void take_leave(const char *line, size_t length, int flags) {
  if (guard < 0)
    return;
  (void)send(guard, line, length, MSG_NOSIGNAL | flags);
  close(guard);
  guard = -1;
}

/* In the child of a process with threads, where printf() may hang. */
static void announce_fork(void) {
  char line[24];
  size_t at = sizeof line;
  line[--at] = '\n';
  for (pid_t rest = getpid(); rest > 0; rest /= 10)
    line[--at] = (char)('0' + rest % 10);
  take_leave(line + at, sizeof line - at, MSG_DONTWAIT);
}

static void dismiss_guard(void) {
  static const char line[] = "exit\n";
  take_leave(line, sizeof line - 1, 0);
}

/* In a process group of its own, which a signal to the script's group spares.
 */
static void run_shell(const char *command, int input) {
  extern char **environ; // NOLINT(readability-redundant-declaration)
  char *const words[] = {"sh", "-c", (char *)command, NULL};
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  pid_t shell = 0;
  (void)posix_spawn_file_actions_init(&actions);
  (void)posix_spawnattr_init(&attributes);
  if (posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) == 0 &&
      posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP) == 0 &&
      posix_spawn(&shell, "/bin/sh", &actions, &attributes, words, environ) ==
          0)
    (void)waitpid(shell, NULL, 0);
  (void)posix_spawnattr_destroy(&attributes);
  (void)posix_spawn_file_actions_destroy(&actions);
}

/* The `command` must leave the guard in the background. */
static SEXP script_guard(SEXP command) {
  const char *const text = Rf_translateChar(STRING_ELT(command, 0));
  int ends[2];
  if (pthread_atfork(NULL, NULL, announce_fork) != 0 ||
      atexit(dismiss_guard) != 0 ||
      socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
    return R_NilValue;
  guard = fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(ends[0]);
  if (guard >= 0)
    run_shell(text, ends[1]);
  close(ends[1]);
  return R_NilValue;
}

/* Kept for the work after a script that has used up what its limits allow. */
enum { SPARE_BYTES = 4 << 20, SPARE_CELLS = 4000, SPARE_DESCRIPTORS = 4 };
static SEXP spare_cells; /* a list that holds them, or NULL in their place */
static void *spare_memory = MAP_FAILED;
static int spare_descriptors[SPARE_DESCRIPTORS];
static int n_spare_descriptors;

static void *map_untouched(size_t bytes) {
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
              -1, 0);
}

static SEXP script_release(void) {
  if (spare_cells != NULL)
    SET_VECTOR_ELT(spare_cells, 0, R_NilValue);
  if (spare_memory != MAP_FAILED)
    (void)munmap(spare_memory, SPARE_BYTES);
  spare_memory = MAP_FAILED;
  while (n_spare_descriptors > 0)
    close(spare_descriptors[--n_spare_descriptors]);
  return R_NilValue;
}

/* R runs the newest finalizer first, and needs no memory to run this one. */
static void release_at_exit(SEXP unused) {
  (void)unused;
  (void)script_release();
}

static SEXP script_reserve(void) {
  if (spare_cells == NULL) {
    R_PreserveObject(spare_cells = Rf_allocVector(VECSXP, 1));
    R_RegisterCFinalizerEx(R_GlobalEnv, release_at_exit, TRUE);
  }
  if (VECTOR_ELT(spare_cells, 0) != R_NilValue)
    return R_NilValue;
  SET_VECTOR_ELT(spare_cells, 0, Rf_allocList(SPARE_CELLS));
  if (R_FINITE(address_limit()))
    spare_memory = map_untouched(SPARE_BYTES);
  while (n_spare_descriptors < SPARE_DESCRIPTORS) {
    const int spare = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (spare < 0)
      break;
    spare_descriptors[n_spare_descriptors++] = spare;
  }
  return R_NilValue;
}

/* Enough for the analysis of a long profile? */
static SEXP script_has_memory(void) {
  static const size_t AMPLE_BYTES = (size_t)256 << 20;
  void *const trial = map_untouched(AMPLE_BYTES);
  if (trial != MAP_FAILED)
    (void)munmap(trial, AMPLE_BYTES);
  return Rf_ScalarLogical(trial != MAP_FAILED);
}

/* R cannot tell an empty file from a pipe. */
static SEXP script_is_file(SEXP path) {
  struct stat about;
  return Rf_ScalarLogical(
      stat(R_ExpandFileName(Rf_translateChar(STRING_ELT(path, 0))), &about) ==
          0 &&
      S_ISREG(about.st_mode));
}

/* Where standard input stands, after going `back` there unless that is NULL.
 * A pipe has no place: it gives Inf once it is used up, and else NA. */
static SEXP script_input(SEXP back) {
  const double wanted = Rf_isNull(back) ? NA_REAL : Rf_asReal(back);
  const off_t place = R_FINITE(wanted)
                          ? lseek(STDIN_FILENO, (off_t)wanted, SEEK_SET)
                          : lseek(STDIN_FILENO, 0, SEEK_CUR);
  if (place >= 0)
    return Rf_ScalarReal((double)place);
  struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  int waiting = 0;
  const bool is_used_up = poll(&input, 1, 0) > 0 &&
                          ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 &&
                          waiting == 0;
  return Rf_ScalarReal(is_used_up ? R_PosInf : NA_REAL);
}

const R_CallMethodDef script_routines[] = {
    ROUTINE(script_is_file, 1),
    ROUTINE(script_launch, 1),
    ROUTINE(script_end_with, 1),
    ROUTINE(script_guard, 1),
    ROUTINE(script_reserve, 0),
    ROUTINE(script_release, 0),
    ROUTINE(script_has_memory, 0),
    ROUTINE(script_input, 1),
    END_OF_ROUTINES,
};
