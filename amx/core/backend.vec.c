/* Gathers one back end's formats, kernels and operators into its table. */
#include "core/backend.h"

#include "isa/target.h"

#define FORMAT(id, name) extern const amx_format_def BACKEND(amx_format_##name);
#include "formats/formats.def"
#undef FORMAT

#define KERNEL(id, name, isa, code, ...) extern const amx_microkernel BACKEND(amx_code_##code)[];
#include "kernels/kernels.def"
#undef KERNEL

#define DECLARE(name) amx_body BACKEND(amx_##name##_body);
AMX_BODIES(DECLARE)

#if HAS_TILES
#define CODE_AMX(table) table
#else
#define CODE_AMX(table) NULL
#endif
#define CODE_AVX512(table) table
#define CODE_AVX2(table) table
#define CODE_GENERIC(table) table

#define ENTRY(name) .name = BACKEND(amx_##name##_body),

const amx_backend BACKEND(amx_backend) = {.float_type = HAS_BF16 ? AMX_BF16 : AMX_F32,
                                          .formats =
                                              {
#define FORMAT(id, name) [AMX_FORMAT_##id] = &BACKEND(amx_format_##name),
#include "formats/formats.def"
                                              },
                                          .code =
                                              {
#define KERNEL(id, name, isa, code, ...) CODE_##isa(BACKEND(amx_code_##code)),
#include "kernels/kernels.def"
                                              },
                                          AMX_BODIES(ENTRY)};
