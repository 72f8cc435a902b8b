#include "sampling/call_hooks.h"

#ifdef __linux__

#include "platform/import_hook.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/select.h>

// clang-format off
#define WAITING_CALLS(X)                                                       \
  X(sleep) X(usleep) X(nanosleep) X(clock_nanosleep) X(pause) X(sigsuspend)    \
  X(sigwait) X(sigtimedwait) X(pselect) X(poll) X(__poll_chk) X(ppoll)         \
  X(epoll_wait) X(epoll_pwait) X(syscall)                                      \
  X(wait) X(waitpid) X(waitid) X(wait4) X(system) X(popen) X(pclose)           \
  X(pthread_join) X(pthread_cond_wait) X(pthread_cond_timedwait)               \
  X(pthread_cond_clockwait) X(pthread_barrier_wait) X(sem_wait)                \
  X(sem_timedwait) X(semop) X(msgrcv) X(flock) X(lockf) X(fcntl) X(fcntl64)    \
  X(open) X(open64) X(openat) X(close) X(read) X(__read_chk) X(readv) X(pread) \
  X(pread64) X(write) X(writev) X(pwrite) X(pwrite64) X(fsync) X(fdatasync)    \
  X(msync) X(stat) X(stat64) X(access) X(unlink) X(rename) X(opendir)          \
  X(fopen) X(fopen64) X(fclose) X(fflush) X(fread) X(__fread_chk) X(fwrite)    \
  X(fgets) X(__fgets_chk) X(fgetc) X(getc) X(getline) X(__getdelim)            \
  X(vfprintf) X(__vfprintf_chk)                                                \
  X(accept) X(accept4) X(connect) X(recv) X(__recv_chk) X(recvfrom) X(recvmsg) \
  X(send) X(sendto) X(sendmsg) X(getaddrinfo) X(gethostbyname)
// clang-format on

#define NUMBER(name) CALL_##name,
enum { WAITING_CALLS(NUMBER) CALL_select, CALL_pthread_create, N_CALLS };

/* All of these take and give only whole numbers and pointers, which x86-64 and
 * arm64 pass alike whatever their types. */
typedef long any_call(long, ...);

static const call_listener *listener;
static bool follows_threads;
static redirection calls[N_CALLS];
static uintptr_t r_address;
static bool installed;

static inline long pass_on(int call, bool may_jump, const long given[7]) {
  const int64_t begun = listener->wait_begins(may_jump);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const long value = ((any_call *)calls[call].from)(
      given[0], given[1], given[2], given[3], given[4], given[5], given[6]);
  if (begun != 0)
    listener->wait_ends(begun);
  return value;
}

#define DEFINE(name)                                                           \
  static long hooked_##name(long a, long b, long c, long d, long e, long f,    \
                            long g) {                                          \
    return pass_on(CALL_##name, false, (const long[]){a, b, c, d, e, f, g});   \
  }
WAITING_CALLS(DEFINE)

static long hooked_select(long n, long reads, long writes, long errors,
                          struct timeval *limit) {
  const bool may_last =
      limit == NULL || limit->tv_sec > 0 || limit->tv_usec >= 50000;
  return pass_on(CALL_select, may_last,
                 (const long[7]){n, reads, writes, errors, (long)limit});
}

typedef struct {
  void *(*routine)(void *);
  void *argument;
} thread_start;

static void end_thread(void *unused) {
  (void)unused;
  listener->thread_ends();
}

static void *run_thread(void *given) {
  const thread_start start = *(thread_start *)given;
  free(given);
  listener->thread_begins();
  void *volatile value;
  pthread_cleanup_push(end_thread, NULL);
  value = start.routine(start.argument);
  pthread_cleanup_pop(1);
  return value;
}

static int hooked_create(pthread_t *thread, const pthread_attr_t *attributes,
                         void *(*routine)(void *), void *argument) {
  thread_start *const start = malloc(sizeof *start);
  if (start == NULL)
    return EAGAIN;
  *start = (thread_start){routine, argument};
  listener->thread_is_made();
  const int error = pthread_create(thread, attributes, run_thread, start);
  if (error != 0)
    free(start);
  return error;
}

static void redirect(bool to_hooks);

/* Only R's calls come here, as the caller decides where dlopen() searches and R
 * gives whole paths. */
static void *hooked_dlopen(const char *path, int mode) {
  void *const library = dlopen(path, mode);
  if (library != NULL && installed) {
    redirect(true);
    listener->library_loaded();
  }
  return library;
}

static redirection directed(redirection one, bool to_hooks) {
  return to_hooks ? one : (redirection){one.name, one.to, one.from};
}

static void redirect(bool to_hooks) {
  redirection wanted[N_CALLS];
  int n = 0;
  for (int i = 0; i < N_CALLS; i++)
    if (calls[i].from != 0 && (i != CALL_pthread_create || follows_threads))
      wanted[n++] = directed(calls[i], to_hooks);
  imports_redirect(0, wanted, n);
  const redirection loading = directed(
      (redirection){"dlopen", (uintptr_t)dlopen, (uintptr_t)hooked_dlopen},
      to_hooks);
  imports_redirect(r_address, &loading, 1);
}

static void describe(int call, const char *name, uintptr_t hook) {
  calls[call] = (redirection){name, (uintptr_t)dlsym(RTLD_DEFAULT, name), hook};
}

void call_hooks_install(const call_listener *wanted, bool threads,
                        const void *r_code) {
  call_hooks_remove();
  pin_own_code();
#define DESCRIBE(name) describe(CALL_##name, #name, (uintptr_t)hooked_##name);
  WAITING_CALLS(DESCRIBE)
  DESCRIBE(select)
  describe(CALL_pthread_create, "pthread_create", (uintptr_t)hooked_create);
  listener = wanted;
  follows_threads = threads;
  r_address = (uintptr_t)r_code;
  installed = true;
  redirect(true);
}

void call_hooks_remove(void) {
  if (installed)
    redirect(false);
  installed = false;
}

#endif
