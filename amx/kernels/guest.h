/* A variant from outside the library, for the drivers to feed as they do their own. */
#pragma once

#include "kernels/variant.h"

enum { IS_GUEST = 1 << 15 };

/* An engine whose `named` points at `variant` runs the code for the types that it has, and the
 * unit's default for any other. It must outlive the engine. */
typedef struct {
    amx_variant variant;     /* with IS_GUEST */
    amx_microkernel code[2]; /* for floats, and for bytes */
} amx_guest;
