/* Keeps the descriptors that a library opens from the programs that this
 * process runs. The library does not tell their numbers, but the kernel always
 * gives the lowest that is free. */
#ifndef PBDPAPI_DESCRIPTORS_H
#define PBDPAPI_DESCRIPTORS_H

enum { MOST_NOTED = 512 };

typedef struct {
  int n;
  int numbers[MOST_NOTED];
} free_descriptors;

/* The numbers that the next `n` descriptors will get. */
free_descriptors note_free_descriptors(int n);

/* Marks those of them that are open now. */
void close_on_exec_since(const free_descriptors *before);

/* Marks the first few descriptors whose files lie in the folder of `file`. */
void close_on_exec_beside(const char *file);

#endif
