/* Describes the R that this library is loaded into. Some of its variables are
 * not exported, and are found in its data by the values that they must have. */
#ifndef PBDPAPI_RSTACK_OWN_PROCESS_H
#define PBDPAPI_RSTACK_OWN_PROCESS_H

#include "rstack/objects.h"

/* The search has three steps, each on R's thread with safe_read_open(), and
 * each gives false if it has failed. First, a .Call() from the byte code of a
 * function that was called by a promise. */
bool own_process_search(bool contexts_keep_pc);
/* Then one from within that, in code that is not compiled. */
bool own_process_search_uncompiled(void);
/* Last, for the flag of the garbage collector: `collect` must have R free the
 * vector at `garbage`. */
bool own_process_search_collector(void (*collect)(void), const void *garbage);
/* Is that step done, or needless? Some builds of R have a function that tells,
 * but that cannot be called from outside. */
bool own_process_knows_collector(bool from_outside);

/* What the search has found, for other processes of this R to do without it. */
r_secrets own_process_secrets(void);
void own_process_adopt(bool contexts_keep_pc, const r_secrets *secrets);

/* An address in R's evaluator. */
uint64_t own_r_code(void);

/* NULL until the first two have succeeded. */
const r_process *own_process(void);
bool own_process_is_collecting(void);

/* R's thread may say where its stack pointer is before it reads, which lets
 * most reads do without the kernel. Any other thread gives 0. Each beginning
 * needs an end before R goes on. */
void own_process_begin(r_address stack_pointer);
void own_process_end(void);

/* On Linux: R's own variables, and the part of the C library's heap that may be
 * read directly between those calls. */
address_range own_process_data(void);
address_range own_process_heap(void);

#endif
