/* How every layer below the entry points reports what went wrong. */
#ifndef PBDPAPI_FAILURE_H
#define PBDPAPI_FAILURE_H

typedef enum {
  STATUS_OK = 0,
  STATUS_UNKNOWN,     /* the source has no event of that name */
  STATUS_UNAVAILABLE, /* it has one, but cannot count it truthfully here */
  STATUS_UNSUITABLE,  /* as it is named, it is no true count on any machine */
  STATUS_CONFLICT,    /* the hardware cannot count these at the same time */
  STATUS_BUSY,        /* the source is taken by a running measurement */
  STATUS_RESOURCE,    /* out of descriptors or memory */
  STATUS_GONE,        /* the thread to be counted has exited */
  STATUS_STATE        /* the call does not fit the set's state */
} status;

enum { NO_EVENT = -1, FAILURE_DETAIL_SIZE = 400 };

typedef struct {
  status code;
  int event; /* position of the event at fault, or NO_EVENT */
  char detail[FAILURE_DETAIL_SIZE]; /* a clause for people, with no full stop */
} failure;

/* Fills in `why` and returns `code`. */
status fail(failure *why, status code, int event, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

status fail_out_of_memory(failure *why);
status fail_out_of_descriptors(failure *why);

#endif
