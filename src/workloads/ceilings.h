/* Times a kernel in many short trials, on threads that start each together. */
#ifndef PBDPAPI_CEILINGS_H
#define PBDPAPI_CEILINGS_H

#include "platform/failure.h"
#include "workloads/ceilings_kernels.h"

typedef struct {
  const ceiling_kernel *kernel;
  int threads;
  size_t bytes;   /* of all the triad's arrays; 0 asks for arithmetic instead */
  double seconds; /* for how long to try, after the first few trials */
} ceiling_request;

typedef struct {
  int trials;
  double work;      /* operations or bytes moved in a trial, by all threads */
  double seconds;   /* of the fastest trial */
  double cpu_share; /* how much of that time the threads were on a CPU */
} ceiling;

typedef struct ceiling_team ceiling_team;

/* Starts the threads and returns at once; NULL on failure. */
ceiling_team *ceiling_start(const ceiling_request *request, failure *why);
bool ceiling_is_done(const ceiling_team *team);

/* Stops the threads if they are not done, and frees the team. */
status ceiling_finish(ceiling_team *team, ceiling *result, failure *why);

/* Reads a buffer through, to displace what the caches hold. */
void displace_caches(const unsigned char *buffer, size_t size);

#endif
