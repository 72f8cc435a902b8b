/* From addresses in an object file to functions, files and lines, through
 * libdw. The file need not be loaded. */
#ifndef PBDPAPI_NAMES_H
#define PBDPAPI_NAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An address has one for its function, and then one for each function that is
 * inlined there, outermost first. */
typedef struct {
  size_t at;  /* the position of the address */
  char *name; /* NULL if not known, as is `file` */
  char *file;
  int line;
} place;

/* In the order of the addresses. Every address has at least one. */
typedef struct {
  place *places;
  size_t n;
} place_list;

/* Loads libdw, if the package was built for it and it is there. */
bool names_are_available(void);

/* The addresses must ascend. Without `lines`, only symbols are read, which is
 * much quicker. False if memory ran out. Free the list in either case. */
bool name_addresses(const char *path, const uint64_t *addresses, size_t n,
                    bool lines, place_list *found);
void free_places(place_list *list);

/* A C++ symbol as its source has it, to be freed; NULL for any other. */
char *demangled(const char *symbol);

#endif
