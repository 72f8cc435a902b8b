/* Where R's own native code is. */
#ifndef PBDPAPI_ENTRY_SYMBOLS_H
#define PBDPAPI_ENTRY_SYMBOLS_H

/* An address in the object that holds R's evaluator. */
const void *r_code_address(void);

#endif
