/* Tuning files, as `amx-mfu tune` writes them: a variant and settings for each shape, keyed by CPU.
 * Give one to an engine in its options. docs/tuning.md has the format. */
#pragma once

#include <amx/attention.h>
#include <amx/matmul.h>

AMX_BEGIN_DECLS

/* The newest format that this library reads. */
enum { AMX_TUNING_VERSION = 1 };

/* Keeps the entries of this CPU. A newer format gives AMX_ERROR_UNSUPPORTED. The result is only
 * read from then on, and must outlive the engines that are given it. */
amx_status amx_tuning_read(const char *path, amx_tuning **tuning);
amx_status amx_tuning_parse(const void *text, size_t bytes, amx_tuning **tuning);
void amx_tuning_destroy(amx_tuning *tuning);

/* NULL, or one line for the user on what was ignored: another CPU's file, or unknown entries. */
const char *amx_tuning_note(const amx_tuning *tuning);

/* The entries of the engine's tuning that are for its unit and its number of threads. */
size_t amx_engine_tuned_shapes(const amx_engine *engine);

/* For those who write entries: what follows "cpu" for this CPU, and what precedes the colon for a
 * plan. Both last as long as what they describe. */
const char *amx_tuning_cpu(void);
const char *amx_matmul_tuning_key(const amx_matmul *plan);
const char *amx_attention_tuning_key(const amx_attention *plan);
/* What a plan came to for a parameter, whether it was set or not. It is -1 for one that the plan
 * does not choose, and 0 for a split that each call chooses. */
long amx_matmul_param(const amx_matmul *plan, const char *name);
long amx_attention_param(const amx_attention *plan, const char *name);
/* Whether an entry may name this variant. Some need their weights packed in another way. */
bool amx_tuning_takes_kernel(const char *name);

AMX_END_DECLS
