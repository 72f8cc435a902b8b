/* Redirects one library's calls of a function that it imports, by changing the
 * address that the dynamic linker gave it. No other library is affected. */
#ifndef PBDPAPI_IMPORT_HOOK_H
#define PBDPAPI_IMPORT_HOOK_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uintptr_t *slot; /* where the library keeps the address */
  uintptr_t original;
  bool read_only;
  uintptr_t caller_start, caller_end; /* the code of `caller` */
} import_hook;

/* Finds `import` in the library that exports the function `caller`. False if
 * either is not there, or this system is not known. Changes nothing. */
bool import_hook_find(import_hook *hook, const char *caller,
                      const char *import);

/* False if the system forbids the change. */
bool import_hook_point(const import_hook *hook, uintptr_t function);

typedef struct {
  const char *name;
  uintptr_t own, hook;
  /* The end of the path of the one library that is meant, or else an address in
   * it. With neither, it is all but this one. */
  const char *library;
  uintptr_t within;
  bool in_data; /* also the pointers that a library's data begins with */
} redirection;

/* Points the imports that lead to the `own` functions at their hooks, or back.
 * A library that defines the function itself, or whose import leads elsewhere,
 * is left alone. */
void imports_redirect(const redirection wanted[], int n, bool to_hooks);

/* Keeps this library in memory for good, since a thread may be inside one of
 * its functions when R unloads it. */
void pin_own_code(void);

#endif
