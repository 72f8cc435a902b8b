/* Accounts for the elapsed time of R's thread. Each nanosecond is handed out
 * once: as time on the CPU, asleep, or ready to run without a CPU. */
#ifndef PBDPAPI_TIME_LEDGER_H
#define PBDPAPI_TIME_LEDGER_H

#include <stdbool.h>
#include <stdint.h>

/* What has not been handed out yet. Whoever takes some subtracts it. */
typedef struct {
  int64_t running;
  int64_t faulting; /* the part of `running` in the kernel, if pages faulted */
  int64_t paging;   /* asleep while a page was read from disk */
  int64_t waiting;
  int64_t starved;
} time_balance;

void ledger_open(void);
void ledger_close(void);

/* Adds the time since the last call. For R's thread; safe in a handler. */
time_balance *ledger_update(void);

/* The bytes of the process that are in memory, or NaN. Unless `always`,
 * they are read less often while R's thread touches no new page. Safe in a
 * handler. */
double resident_bytes(bool always);

#endif
