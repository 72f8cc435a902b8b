#include "platform/descriptor_room.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static int open_placeholder(void) {
  return open("/", O_RDONLY | O_CLOEXEC);
}

static void fill_below(descriptor_room *room, rlim_t end) {
  int fd = open_placeholder();
  while (fd >= 0 && (rlim_t)fd < end) {
    room->placeholders[room->n_placeholders++] = fd;
    fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
  }
  if (fd >= 0)
    close(fd);
}

bool descriptors_make_room(descriptor_room *room, rlim_t needed) {
  room->raised = false;
  room->n_placeholders = 0;
  if (getrlimit(RLIMIT_NOFILE, &room->limit) != 0)
    return false;
  const rlim_t hard = room->limit.rlim_max;
  const rlim_t scarce =
      room->limit.rlim_cur < FD_SETSIZE ? room->limit.rlim_cur : FD_SETSIZE;
  if (needed <= scarce / 4)
    return true;
  room->raised = setrlimit(RLIMIT_NOFILE, &(struct rlimit){hard, hard}) == 0;
  if (!room->raised || needed > hard - scarce)
    return false;
  fill_below(room, scarce);
  return true;
}

void descriptors_restore(const descriptor_room *room) {
  for (int i = 0; i < room->n_placeholders; i++)
    close(room->placeholders[i]);
  if (room->raised)
    (void)setrlimit(RLIMIT_NOFILE, &room->limit);
}

bool has_spare_descriptor(void) {
  const int fd = open_placeholder();
  if (fd >= 0)
    close(fd);
  return fd >= 0 || (errno != EMFILE && errno != ENFILE);
}
