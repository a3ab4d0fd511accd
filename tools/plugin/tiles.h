/* The command's side of amx_mfu_tiles.h: where a plug-in's tile intrinsics go. */
#pragma once

#include "tools/report/text.h"

#include <amx/model.h>

typedef enum {
    TILES_REFUSED, /* the unit has none: they do nothing, and the case is unsupported */
    TILES_MODELLED,
    TILES_PREDICTED, /* the observer follows a single thread */
} tiles_mode;

/* A buffer that the hazard checker holds the plug-in's tiles to. */
typedef struct {
    const char *name;
    const void *data;
    size_t bytes;
} tiles_buffer;

typedef struct {
    bool used, by_several_threads;
    amx_site fault; /* the first; with no file if there was none */
} tiles_seen;

/* Around any calls of a plug-in's code. The buffers must last until the end. */
void tiles_watch(tiles_mode mode, const tiles_buffer *buffers, size_t count);
tiles_seen tiles_unwatch(void);
