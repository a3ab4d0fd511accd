/* Stands in for a back end that is never chosen. */
#include "core/backend.h"
#include "isa/target.h"

const amx_backend BACKEND(amx_backend) = {0};

#ifdef AMX_BACKEND_DRY
const amx_microkernel amx_code_tile_roomy_dry[2], amx_code_tile_expanding_dry[2];
#endif
