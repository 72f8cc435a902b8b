/* Keeps the descriptors of counters out of the measured program's way. */
#ifndef PBDPAPI_DESCRIPTOR_ROOM_H
#define PBDPAPI_DESCRIPTOR_ROOM_H

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/select.h>

typedef struct {
  struct rlimit limit; /* as it was */
  bool raised;
  int n_placeholders;
  int placeholders[FD_SETSIZE];
} descriptor_room;

/* Until descriptors_restore(), many new descriptors get numbers beyond those
 * that select() and the soft limit leave to the program. False if `needed` of
 * them will crowd it all the same. */
bool descriptors_make_room(descriptor_room *room, rlim_t needed);
void descriptors_restore(const descriptor_room *room);

bool has_spare_descriptor(void);

#endif
