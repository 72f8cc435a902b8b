#include "sampling/program_hooks.h"

#ifdef __linux__

#include "platform/import_hook.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

static const program_listener *listener;
static uintptr_t r_address;
static atomic_bool installed;

traffic program_traffic;

typedef struct {
  void *(*routine)(void *);
  void *argument;
  atomic_bool is_taken;
} thread_start;

/* To free memory would give each new thread a heap of 64 MB. */
static thread_start starts[256];

static void end_thread(void *unused) {
  (void)unused;
  listener->thread_ends();
}

static void *run_thread(void *given) {
  thread_start *const start = given;
  void *(*const routine)(void *) = start->routine;
  void *const argument = start->argument;
  start->is_taken = false;
  listener->thread_begins();
  void *volatile value;
  pthread_cleanup_push(end_thread, NULL);
  value = routine(argument);
  pthread_cleanup_pop(1);
  return value;
}

static int hooked_create(pthread_t *thread, const pthread_attr_t *attributes,
                         void *(*routine)(void *), void *argument) {
  thread_start *start = starts;
  while (atomic_exchange(&start->is_taken, true))
    if (++start == starts + sizeof starts / sizeof *starts)
      return pthread_create(thread, attributes, routine, argument);
  start->routine = routine;
  start->argument = argument;
  listener->thread_is_made();
  const int error = pthread_create(thread, attributes, run_thread, start);
  if (error != 0)
    start->is_taken = false;
  return error;
}

static pid_t hooked_fork(void) {
  return listener->fork_worker();
}

/* Only a fork's own call is passed on, so this library does not import it. */
static void (*end_fork)(int);

static void hooked_exit(int status) {
  listener->worker_exits();
  end_fork(status);
}

static ssize_t counted(ssize_t size, bool is_sent) {
  static atomic_bool was_sent;
  if (size > 0) {
    *(is_sent ? &program_traffic.sent : &program_traffic.received) += size;
    program_traffic.messages += !atomic_exchange(&was_sent, is_sent) && is_sent;
  }
  return size;
}

static ssize_t hooked_send(int to, const void *bytes, size_t size, int flags) {
  return counted(send(to, bytes, size, flags), true);
}

static ssize_t hooked_recv(int from, void *bytes, size_t size, int flags) {
  return counted(recv(from, bytes, size, flags), false);
}

static ssize_t hooked_write(int to, const void *bytes, size_t size) {
  return counted(write(to, bytes, size), true);
}

static ssize_t hooked_read(int from, void *bytes, size_t size) {
  return counted(read(from, bytes, size), false);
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

#define HOOK(function, hooked)                                                 \
  .name = #function, .own = (uintptr_t)(function), .hook = (uintptr_t)(hooked)

static void redirect(bool to_hooks) {
  static const char FORKS[] = "/parallel.so", SOCKETS[] = "/internet.so";
  const redirection all[] = {
      {HOOK(pthread_create, hooked_create)},
      {HOOK(dlopen, hooked_dlopen), .within = r_address},
      {HOOK(fork, hooked_fork), .library = FORKS},
      {"_exit", (uintptr_t)end_fork, (uintptr_t)hooked_exit, .library = FORKS},
      {HOOK(write, hooked_write), .library = FORKS},
      {HOOK(read, hooked_read), .library = FORKS},
      {HOOK(send, hooked_send), .library = SOCKETS},
      {HOOK(recv, hooked_recv), .library = SOCKETS}};
  imports_redirect(all, sizeof all / sizeof *all, to_hooks);
}

void program_hooks_install(const program_listener *wanted, uint64_t r_code) {
  pin_own_code();
  *(void **)&end_fork = dlsym(RTLD_DEFAULT, "_exit");
  listener = wanted;
  r_address = (uintptr_t)r_code;
  installed = true;
  redirect(true);
}

void program_hooks_remove(void) {
  if (installed)
    redirect(false);
  installed = false;
}

#endif
