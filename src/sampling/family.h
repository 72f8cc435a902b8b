/* Records the processes of a job, and what each has used. Nothing here
 * allocates. */
#ifndef PBDPAPI_FAMILY_H
#define PBDPAPI_FAMILY_H

#include "platform/process_facts.h"
#include "sampling/samples.h"

// clang-format off
#define PROCESS_ROLES(X)                                                       \
  X(main)                                                                      \
  X(fork)                                                                      \
  X(started) /* an R that joined the job as it started */                      \
  X(asked)   /* a worker of a cluster that was asked to sample itself */       \
  X(watched) /* a worker that was read from outside */                         \
  X(earlier) /* a descendant that was there at the first look */               \
  X(command) /* any descendant, unless it has one of the roles above too */
// clang-format on
#define ROLE_MEMBER(name) ROLE_##name,
typedef enum { PROCESS_ROLES(ROLE_MEMBER) } process_role;

/* Gives the id by which records know it. */
double record_process(const sample_writer *writer, const process_facts *facts,
                      process_role role);

/* Totals since the process began. Times are in ns, and what is not known is
 * NaN.
 */
typedef struct {
  double process, time;
  double cpu, own_cpu; /* the second is that of R's thread */
  double peak;
  double sent, received, messages; /* to and from its workers or its master */
} process_usage;

process_usage usage_of(const sample_writer *writer, const process_facts *facts);
void record_usage(const sample_writer *writer, const process_usage *used);

enum { MOST_RELATIVES = 1024 };

/* Begin with all zero, but for `root`. */
typedef struct {
  pid_t root;
  int64_t next_ns;
  bool has_looked;
  int n;
  struct relative {
    process_facts facts;
    int64_t recorded_ns;
    bool is_there;
  } members[MOST_RELATIVES];
  pid_t found[MOST_RELATIVES];
} family;

/* Looks for the root's descendants, unless it has done so only just. */
void family_look(family *self, const sample_writer *writer);

#endif
