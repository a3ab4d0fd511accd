/* Every flag of every command. */
#pragma once

#include "tools/report/text.h"

#include <stddef.h>
#include <stdint.h>

typedef enum {
#define FLAG(id, ...) FLAG_##id,
#include "tools/cli/flags.def"
#undef FLAG
    FLAG_COUNT,
} flag;

__extension__ typedef unsigned __int128 flag_set;
#define FLAG_BIT(which) ((flag_set)1 << (which))
/* From `first` to `last`, both included. */
#define FLAG_RANGE(first, last) (FLAG_BIT((last) + 1) - FLAG_BIT(first))

#define FLAGS_OF_TASKS FLAG_RANGE(FLAG_MODEL, FLAG_BATCH)
#define FLAGS_OF_SHAPES (FLAG_RANGE(FLAG_M, FLAG_K) | FLAG_BIT(FLAG_SHAPES))
#define FLAGS_OF_CASES (FLAG_RANGE(FLAG_FORMAT, FLAG_SET) | FLAG_BIT(FLAG_SEED))
#define FLAGS_OF_MACHINE FLAG_RANGE(FLAG_THREADS, FLAG_ISA)
#define FLAGS_OF_TIMING (FLAG_BIT(FLAG_CACHE) | FLAG_BIT(FLAG_TIME) | FLAG_BIT(FLAG_REHEARSE))
#define FLAGS_OF_PROFILING FLAG_RANGE(FLAG_COUNTERS, FLAG_BENCHDNN)
#define FLAGS_OF_PREDICTION FLAG_RANGE(FLAG_TARGET, FLAG_VALIDATE)
#define FLAGS_OF_ISOLATION FLAG_RANGE(FLAG_TIMEOUT, FLAG_IN_PROCESS)
#define FLAGS_OF_SWEEP FLAG_RANGE(FLAG_PRESET, FLAG_SHARD)
#define FLAGS_OF_LISTING FLAG_RANGE(FLAG_OUTPUT, FLAG_OUT)
#define FLAGS_OF_OUTPUT (FLAGS_OF_LISTING | FLAG_BIT(FLAG_HTML))

typedef enum {
    TAKES_NOTHING,
    TAKES_WORD,
    TAKES_NAME,
    TAKES_NAMES, /* a comma list, or "all" */
    TAKES_NUMBER,
    TAKES_NUMBERS,
    TAKES_SETTING, /* NAME=NUMBERS */
    TAKES_EVENTS,
} flag_kind;

typedef enum { LEARNED, NOT_A_CHOICE, REFUSED } learning;

typedef struct {
    const char *name, *value, *help;
    flag_kind kind;
    const char *(*name_at)(size_t index); /* the choices in turn; NULL past the last */
    long long lowest, highest;
    const char *bare;   /* its value where it is given none; NULL if it needs one */
    flag_set goes_with; /* a command that takes one of these takes this flag too */
    /* May be NULL. Tries a word that is none of the choices, such as a path: LEARNED makes it one.
     */
    learning (*learn)(const char *word, size_t *index, fault *why);
} flag_info;

const flag_info *flag_info_of(flag which);

/* The flags, and those that go with them. */
flag_set flags_with_companions(flag_set some);

/* The values of some choices. Those of --kernel go on with the scan's variants, and then the
 * matmul's, in turn. */
enum {
    KERNEL_DEFAULT,
    KERNEL_ALL,
    KERNEL_FIRST_SCAN,
    KERNEL_FIRST_VARIANT = KERNEL_FIRST_SCAN + 4
};
enum { CACHE_HOT, CACHE_COLD };
enum { PAGES_HUGE, PAGES_SMALL };
