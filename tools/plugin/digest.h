/* FNV-1a, for naming builds. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define DIGEST_START 0xcbf29ce484222325U

static inline uint64_t digest_bytes(uint64_t digest, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) {
        digest = (digest ^ ((const unsigned char *)data)[i]) * 0x100000001b3U;
    }
    return digest;
}
