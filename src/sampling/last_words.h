/* Hears when this process is about to end by its own doing. */
#ifndef PBDPAPI_LAST_WORDS_H
#define PBDPAPI_LAST_WORDS_H

#include <stdbool.h>

/* From now on, `say` is called by exit(), with NULL. With `faults`, it is also
 * called with the context of a fault or an abort(), before their handlers. */
void last_words_listen(void (*say)(const void *context), bool faults);

#endif
