/* Stops the simulated main thread again and again, after a number of jumps
 * instead of a time, and lets a function look at it unseen.
 *
 * Valgrind delivers a signal when a thread's turn ends: after 100,000 backward
 * or indirect jumps, or after 300 if the thread has asked to yield. So the
 * handler leaves the next signal pending. It is one that Valgrind keeps in a
 * queue of its own, where it interrupts no system call. Valgrind also takes one
 * signal as a handler returns; an ignored one is there to be taken then. */
#ifndef PBDPAPI_STEPPER_H
#define PBDPAPI_STEPPER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  const void *context; /* of the signal */
  uint64_t address;    /* of the block that is to run next */
  bool is_wait;        /* the thread is at a system call that may wait */
} step;

typedef struct {
  bool short_turn;
  void (*then)(void); /* if not NULL, is run in the simulation, uncounted */
} step_plan;

/* `look` runs on the real processor (see callgrind_host.h). With a
 * `wait_signal` other than 0, it is also called before the first wait of each
 * turn. */
void stepper_start(step_plan (*look)(const step *), int wait_signal);
void stepper_stop(void);

/* The function whose first instructions are counted at each step. */
uint64_t stepper_entry(void);

#endif
