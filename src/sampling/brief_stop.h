/* Stops another process's thread for a moment, in a way that it cannot notice.
 */
#ifndef PBDPAPI_BRIEF_STOP_H
#define PBDPAPI_BRIEF_STOP_H

#include "symbols/loaded.h"

#ifdef CAN_UNWIND

#include <sys/types.h>
#include <ucontext.h>

typedef enum {
  STOPPED,
  STOP_REFUSED, /* as when a debugger has it, or it has ended */
  STOP_PENDING  /* it did not come. The calling thread must end, to call it off
                 */
} stop_outcome;

typedef struct {
  pid_t thread;
  int signal;           /* that was on its way to the thread */
  ucontext_t registers; /* as a signal handler would get them */
} brief_stop;

stop_outcome stop_begin(brief_stop *self, pid_t thread);
void stop_end(const brief_stop *self);

#endif

#endif
