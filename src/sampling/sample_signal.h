/* The signal that sets off samples, which the program cannot notice.
 *
 * It is one that the C library keeps for itself, and so lets no program block,
 * wait for, ignore or handle. Any other would show: left pending by a thread
 * that blocks all signals, it would end that thread's next ppoll() at once. The
 * library's own uses of it are passed on. */
#ifndef PBDPAPI_SAMPLE_SIGNAL_H
#define PBDPAPI_SAMPLE_SIGNAL_H

#ifdef __linux__

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum { SAMPLE_SIGNAL = 33 };

/* `context` is the interrupted thread's. */
typedef void sample_handler(bool by_timer, const void *context);

/* For R's thread. `handler` is there for good, and runs with signals blocked,
 * on a stack that has room for it. */
bool sample_signal_claim(sample_handler *handler);
/* Has a second C library put a handler of its own there since? */
bool sample_signal_is_lost(void);
/* Before any other thread than R's is signalled. False if there is no memory.
 */
bool sample_signal_expect_threads(void);

/* Blocks this signal and all others, but for that of a fault. R's handler of an
 * interrupt may jump, and never come back to what it interrupted. */
uint64_t signals_block(void);
void signals_restore(uint64_t before);

#endif

#endif
