/* Finding a peer's shared library, and the functions in it. */
#pragma once

#include "tools/report/text.h"

typedef struct {
    const char *name;
    void *pointer; /* to the function pointer that is to be set */
} peer_symbol;

typedef struct {
    const char *name;      /* of the provider */
    const char *variable;  /* of the environment, which may name the user's own file */
    const char *installed; /* where tools/run puts the file, as a pattern within its folder */
    const char *system;    /* its name for the dynamic loader */
} peer_library;

/* Opens the first of those three that there is, for the life of the process, and binds the symbols.
 * Returns its handle, or NULL. */
void *peer_library_open(const peer_library *library, const peer_symbol *symbols, size_t count,
                        fault *why);
bool peer_library_bind(void *handle, peer_symbol symbol);

/* Makes the loaded library whose path holds `library` call `replacement` in place of the function
 * that it imports as `symbol`. False if it imports none. */
bool peer_library_redirect(const char *library, const char *symbol, void (*replacement)(void));
