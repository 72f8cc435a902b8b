/* Keeps each distinct string of bytes once, in room that is set aside at the
 * start. Signal handlers on any thread may add to it. */
#ifndef PBDPAPI_INTERN_H
#define PBDPAPI_INTERN_H

#include <stddef.h>

typedef struct intern_table intern_table;

/* NULL if there is no memory. Room that is never used is never paged in. */
intern_table *intern_open(size_t room);
void intern_close(intern_table *self);

/* Numbers count from 1; 0 means that the table is full. Threads that add the
 * same string at once may get different numbers. */
int intern(intern_table *self, const void *bytes, size_t size);

int intern_count(const intern_table *self);
const void *interned(const intern_table *self, int number, size_t *size);

#endif
