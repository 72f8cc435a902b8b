/* Writes samples and their stacks into a recording. All is safe in a signal
 * handler. */
#ifndef PBDPAPI_SAMPLES_H
#define PBDPAPI_SAMPLES_H

#include "recording/recording.h"
#include "symbols/unwind.h"

// clang-format off
#define SAMPLE_KINDS(X)                                                        \
  X(start)      /* the first, which shows where sampling began */              \
  X(running)                                                                   \
  X(asleep)     /* seen so `count` times, over `size` seconds */               \
  X(allocation) /* of `size` bytes */                                          \
  X(place)      /* only shows where R's thread was, for the others' sake */    \
  X(rest)       /* the time that was left over at the end */                   \
  X(seen)       /* from outside, `size` times; its own are all its amounts */  \
  X(ending)     /* where it met a fault, or called exit() */               \
  X(level)      /* of the `resident` memory: see memory_watch.c */
// clang-format on
#define SAMPLE_MEMBER(name) SAMPLE_##name,
typedef enum { SAMPLE_KINDS(SAMPLE_MEMBER) } sample_kind;

enum { MOST_ADVANCES = 16 };

/* The ids of two stacks. 0 is for one that is lost, or was not wanted. */
typedef struct {
  double r, native;
} stacks;

/* The fields of a record. Those from `faulting` on are for elapsed time, of
 * which `count` is then the rest. */
typedef struct {
  double kind, process, thread;
  double time; /* seconds since the start */
  stacks at;
  double count; /* since the last; NaN if no reading could be taken */
  double size;
  double faulting, waiting, starved, resident;
  double advances[MOST_ADVANCES];
} sample;

/* For one process. */
typedef struct {
  recording *out;
  loaded_code *code;
  double process;
  int64_t start_ns; /* of the job, by CLOCK_MONOTONIC */
} sample_writer;

double seconds_at(const sample_writer *self, int64_t ns);

double record_r_stack(const sample_writer *self, const double *frames, int n);
double record_native_stack(const sample_writer *self,
                           const native_frame *frames, int n);
void record_sample(const sample_writer *self, sample *one, int n_advances);

#endif
