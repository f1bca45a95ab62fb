// Built twice, with its code at the same place in both.
#include <stdlib.h>

#ifdef LEAKS
void take_block(void** block, size_t bytes) { *block = malloc(bytes); }  // @plugin-leak
#else
void take_block(void** block, size_t bytes) { *block = malloc(bytes); }
#endif
