/* Usage: supervisor REPORT LIVE COMMAND...
 *
 * Runs the R of a script, passes signals on to it, and ends as it did. The R
 * finds a file for its recording in RPAPI_RECORDING, and empties that once it
 * has given its result. If it has not, the shell command REPORT does so in its
 * place, with RPAPI_STATUS as a shell would give it. The shell command LIVE
 * runs beside the script, unless it is empty. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/prctl.h>
#endif

enum { REPORT = 1, LIVE, COMMAND, NOT_RUN = 127, KILLED = 128 };
static const int passed[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,  SIGUSR1,
                             SIGUSR2, SIGALRM, SIGXCPU, SIGWINCH, SIGPIPE};
enum { N_PASSED = sizeof passed / sizeof *passed };

static volatile sig_atomic_t script;
static sigset_t first_mask;

/* A signal to the whole process group has reached the script already, but looks
 * like any other. So a witness in the group notes when it last got each. */
enum { WITNESS_DELAY_MS = 30, SAME_SIGNAL_MS = 150 };
static atomic_llong *witnessed_ms;

static long long now_ms(void) {
  struct timespec now = {0};
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/* Signals are blocked meanwhile. */
static pid_t start_witness(char *words[]) {
#ifdef __linux__
  void *const shared =
      mmap(NULL, NSIG * sizeof *witnessed_ms, PROT_READ | PROT_WRITE,
           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED)
    return -1;
  witnessed_ms = shared;
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child != 0)
    return child;
  (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
  /* Or pkill, in search of the supervisor, would find it too. */
  (void)prctl(PR_SET_NAME, "witness");
  for (char **word = words; *word != NULL; word++)
    memset(*word, 0, strlen(*word));
  sigset_t all;
  (void)sigfillset(&all);
  for (int number = 0; getppid() == parent;)
    if (sigwait(&all, &number) == 0)
      atomic_store(&witnessed_ms[number], now_ms());
  _exit(0);
#else
  (void)words;
  return -1;
#endif
}

static bool came_to_group(int number) {
  if (witnessed_ms == NULL || getpgid(script) != getpgrp())
    return false;
  const long long since = now_ms() - SAME_SIGNAL_MS;
  (void)poll(NULL, 0, WITNESS_DELAY_MS);
  return atomic_load(&witnessed_ms[number]) > since;
}

/* The terminal signals the script by itself. */
static void pass_on(int number, siginfo_t *info, void *context) {
  (void)context;
  const int saved_errno = errno;
  if (script > 0 &&
      (info->si_code <= 0 || (number == SIGHUP && getsid(0) == getpid())) &&
      !came_to_group(number))
    (void)kill(script, number);
  errno = saved_errno;
}

static void set_number(const char *name, const char *format, int first,
                       int second) {
  char text[64];
  (void)snprintf(text, sizeof text, format, first, second);
  (void)setenv(name, text, 1);
}

/* Only the script's own processes bear the mark: see rpapi/guard.sh. */
static void mark_run(void) {
  const char *const run = getenv("RPAPI_RUN");
  char name[96];
  if (run != NULL && snprintf(name, sizeof name, "PBDPAPI_RUN_%s", run) > 0)
    (void)setenv(name, "1", 1);
}

/* A helper has a process group of its own, as timeout and schedulers signal a
 * whole group, and more than once. */
static pid_t start(char *const words[], bool is_helper) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child != 0)
    return child;
#ifdef __linux__
  (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
  if (is_helper) {
    (void)setpgid(0, 0);
    (void)signal(SIGTTOU, SIG_IGN);
  } else {
    mark_run();
  }
  for (int i = 0; i < N_PASSED; i++) {
    struct sigaction now;
    if (sigaction(passed[i], NULL, &now) == 0 && now.sa_sigaction == pass_on)
      (void)signal(passed[i], SIG_DFL);
  }
  (void)sigprocmask(SIG_SETMASK, &first_mask, NULL);
  if (getppid() == parent)
    (void)execvp(words[0], words);
  perror(words[0]);
  _exit(NOT_RUN);
}

static pid_t start_shell(char *command) {
  return start((char *[]){"/bin/sh", "-c", command, NULL}, true);
}

static int await(pid_t child) {
  int status = NOT_RUN << 8;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
    continue;
  return status;
}

static int open_recording(void) {
#ifdef __linux__
  const int file = memfd_create("pbdPAPI", MFD_CLOEXEC);
  if (file >= 0 && fchmod(file, S_IRUSR | S_IWUSR) == 0)
    set_number("RPAPI_RECORDING", "/proc/%d/fd/%d", getpid(), file);
  return file;
#else
  return -1;
#endif
}

static void take_signals(void) {
  const struct sigaction action = {.sa_sigaction = pass_on,
                                   .sa_flags = SA_SIGINFO | SA_RESTART};
  sigset_t all;
  (void)sigfillset(&all);
  (void)sigprocmask(SIG_SETMASK, &all, &first_mask);
  (void)signal(SIGCHLD, SIG_DFL);
  for (int i = 0; i < N_PASSED; i++) {
    struct sigaction now;
    /* R takes interrupts even where they were ignored. */
    if (sigaction(passed[i], NULL, &now) == 0 &&
        (now.sa_handler != SIG_IGN || passed[i] == SIGINT))
      (void)sigaction(passed[i], &action, NULL);
  }
}

int main(int count, char *words[]) {
  if (count <= COMMAND)
    return NOT_RUN;
  const int recording = open_recording();
  take_signals();
  script = start(words + COMMAND, false);
  const pid_t witness = start_witness(words);
  const pid_t live = words[LIVE][0] != '\0' ? start_shell(words[LIVE]) : 0;
  (void)sigprocmask(SIG_SETMASK, &first_mask, NULL);
  const int status = await(script);
  script = 0;
  if (witness > 0 && kill(witness, SIGKILL) == 0)
    (void)await(witness);
  if (live > 0 && kill(live, SIGINT) == 0)
    (void)await(live);
  const int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  const int code = number != 0 ? KILLED + number : WEXITSTATUS(status);
  if (recording >= 0 && lseek(recording, 0, SEEK_END) > 0) {
    set_number("RPAPI_STATUS", "%d %d", code, number);
    (void)await(start_shell(words[REPORT]));
  }
  if (number != 0) {
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    (void)signal(number, SIG_DFL);
    (void)raise(number);
  }
  return code;
}
