#include "simulate/callgrind_host.h"

#include <stddef.h>
#include <stdint.h>

#ifndef HAS_VALGRINDS_PLATFORM
#define OBSTACLE "simulation needs Linux on x86-64 or arm64"
#elif !defined(HAVE_CALLGRIND)
#define OBSTACLE                                                               \
  "pbdPAPI was built without Valgrind's headers; install them (Debian, "       \
  "Ubuntu: apt-get install valgrind; Fedora, RHEL: dnf install valgrind "      \
  "valgrind-devel), then pbdPAPI again"
#elif !defined(CAN_SIMULATE)
#define OBSTACLE "Valgrind cannot run a build with AddressSanitizer"
#endif

#ifdef OBSTACLE

const char *callgrind_obstacle(void) {
  return OBSTACLE;
}

bool callgrind_is_running(void) {
  return false;
}

void callgrind_restart(void) {}

bool callgrind_has_started(void) {
  return false;
}

void callgrind_toggle_counting(void) {}

void callgrind_stop(void) {}

void callgrind_natively(void (*work)(void)) {
  (void)work;
}

void callgrind_hold(bool hold) {
  (void)hold;
}

void callgrind_dump(void (*collect)(void)) {
  (void)collect;
}

#else

#include <valgrind/callgrind.h>

/* Valgrind keeps the program's thread pointer to itself and leaves the real
 * register empty. The C library and the stack protector read through it, so it
 * is lent to the real processor, by functions that cannot use either. */
#if __has_attribute(no_stack_protector)
#define UNGUARDED __attribute__((no_stack_protector))
#else
#define UNGUARDED __attribute__((optimize("no-stack-protector")))
#endif

#ifdef __x86_64__
#include <asm/prctl.h>
#include <sys/syscall.h>

static uintptr_t thread_pointer(void) {
  uintptr_t pointer = 0;
  __asm__("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

UNGUARDED static void set_thread_pointer(uintptr_t pointer) {
  long number = SYS_arch_prctl;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"((long)ARCH_SET_FS), "S"(pointer)
                   : "rcx", "r11", "memory");
}
#else
static uintptr_t thread_pointer(void) {
  uintptr_t pointer = 0;
  __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
  return pointer;
}

UNGUARDED static void set_thread_pointer(uintptr_t pointer) {
  __asm__ volatile("msr tpidr_el0, %0" : : "r"(pointer) : "memory");
}
#endif

UNGUARDED static long run_natively(long valgrind_thread, void (*work)(void),
                                   uintptr_t pointer) {
  (void)valgrind_thread;
  set_thread_pointer(pointer);
  work();
  set_thread_pointer(0);
  return 0;
}

const char *callgrind_obstacle(void) {
  return NULL;
}

bool callgrind_is_running(void) {
  return RUNNING_ON_VALGRIND != 0;
}

static bool has_started, is_paused, is_held;

void callgrind_hold(bool hold) {
  is_held = hold;
}

bool callgrind_has_started(void) {
  return has_started;
}

void callgrind_toggle_counting(void) {
  is_paused = !is_paused;
  CALLGRIND_TOGGLE_COLLECT;
}

bool callgrind_is_paused(void) {
  return is_paused;
}

void callgrind_stop(void) {
  CALLGRIND_STOP_INSTRUMENTATION;
}

void callgrind_natively(void (*work)(void)) {
  (void)VALGRIND_NON_SIMD_CALL2(run_natively, work, thread_pointer());
}

void callgrind_restart(void) {
  if (is_held)
    return;
  has_started = true;
  CALLGRIND_START_INSTRUMENTATION;
  (void)VALGRIND_MONITOR_COMMAND("zero");
}

void callgrind_dump(void (*collect)(void)) {
  /* Unlike CALLGRIND_DUMP_STATS, this covers all threads. */
  (void)VALGRIND_MONITOR_COMMAND("dump");
  callgrind_natively(collect);
}

#endif
