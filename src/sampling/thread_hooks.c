#include "sampling/thread_hooks.h"

#ifdef __linux__

#include "platform/import_hook.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

static const thread_listener *listener;
static uintptr_t r_address;
static bool installed;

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

static void point(uintptr_t only, const char *name, uintptr_t own,
                  uintptr_t hook, bool to_hook) {
  imports_redirect(
      only, &(redirection){name, to_hook ? own : hook, to_hook ? hook : own});
}

static void redirect(bool to_hooks) {
  point(0, "pthread_create", (uintptr_t)pthread_create,
        (uintptr_t)hooked_create, to_hooks);
  point(r_address, "dlopen", (uintptr_t)dlopen, (uintptr_t)hooked_dlopen,
        to_hooks);
}

void thread_hooks_install(const thread_listener *wanted, const void *r_code) {
  pin_own_code();
  listener = wanted;
  r_address = (uintptr_t)r_code;
  installed = true;
  redirect(true);
}

void thread_hooks_remove(void) {
  if (installed)
    redirect(false);
  installed = false;
}

#endif
