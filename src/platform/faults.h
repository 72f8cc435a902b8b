/* Hearing of a fault before the handler that the program has for it. All of
 * this is safe in a signal handler. */
#ifndef PBDPAPI_FAULTS_H
#define PBDPAPI_FAULTS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

typedef void fault_handler(int number, siginfo_t *info, void *context);

/* Puts `handler` before the action that the signal has, which goes to `next`.
 */
void fault_intercept(int number, fault_handler *handler,
                     struct sigaction *next);
void fault_pass_on(const struct sigaction *next, int number, siginfo_t *info,
                   void *context);

/* Until it calls the second, this thread reads zeros from any page between
 * `start` and `end` that has gone, as the top of the heap does when another
 * thread frees memory. For one thread at a time. */
void faults_forgive(uint64_t start, uint64_t end);
void faults_stop_forgiving(void);

#endif
