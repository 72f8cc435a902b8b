/* What /proc tells of any one process. Nothing here allocates or takes a lock.
 * A process of 0 is this one, and a thread of 0 the whole process. */
#ifndef PBDPAPI_PROCESS_FACTS_H
#define PBDPAPI_PROCESS_FACTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

int open_proc(pid_t process, pid_t thread, const char *file);
/* Gives 0, or an errno value and the text "". */
int read_proc(pid_t process, pid_t thread, const char *file, char *text,
              size_t size);

/* These give 0 for what is not there. Fields are numbered as in proc(5). */
int64_t number_after(const char *text, const char *label);
int64_t stat_field(const char *stat, int field);

/* The numbers that an open file begins with. Gives how many it found. */
int read_numbers(int file, int64_t numbers[], int most);

/* `file` is a thread's "syscall". False while it runs; else `pc` and `sp` say
 * where it is blocked, or are 0. */
bool is_blocked(int file, uint64_t *pc, uint64_t *sp);

typedef struct {
  pid_t id, parent;
  uint64_t birth; /* an id may be used again, but not with the same one */
  char name[16];
  bool has_ended;
  int64_t cpu_ns;
} process_facts;

bool read_process(pid_t process, process_facts *facts);
/* The most bytes that it has had in memory, or 0. */
int64_t peak_resident(pid_t process);
/* The bytes that ulimit lets this process map, or infinity. */
double address_limit(void);
/* Those that its first thread has started. Gives their number. */
int list_children(pid_t process, pid_t children[], int most);

#endif
