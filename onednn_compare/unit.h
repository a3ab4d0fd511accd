/* The linked oneDNN: its version, and the instructions that it may use. */
#pragma once

#include <amx/cpu.h>
#include <dnnl.h>

const char *onednn_version(void);

/* oneDNN takes its cap once, before its first use. False if that is past, and had another. */
bool onednn_apply_cap(amx_isa isa);

/* Whether it has these, under its cap. */
bool onednn_has(dnnl_cpu_isa_t isa);
