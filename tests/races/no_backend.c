/* Stands in for a back end that is never chosen. */
#include "core/backend.h"
#include "isa/target.h"

const amx_backend BACKEND(amx_backend) = {0};
