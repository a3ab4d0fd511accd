/* The header of a safetensors file: 8 bytes of length, a JSON object, and then the tensors. */
#pragma once

#include "tools/report/text.h"

#include <stdint.h>

enum { SAFETENSORS_MOST_HEADER = 16 << 20, TENSOR_MOST_RANK = 8 };

typedef enum { TENSOR_BF16, TENSOR_F16, TENSOR_F32, TENSOR_OTHER } tensor_type;

typedef struct {
    char *name;
    char dtype[16];
    tensor_type type;
    size_t rank;
    uint64_t shape[TENSOR_MOST_RANK];
    const unsigned char *data; /* within the file, and not aligned */
    size_t bytes;
} tensor;

/* Starts as {0}. */
typedef struct {
    tensor *items;
    size_t count;
} tensor_list;

/* Adds the file's tensors, once they are known to tile its data exactly. `why` does not name the
 * file. Free the list whether or not this succeeds. */
bool safetensors_parse(const void *file, size_t size, tensor_list *found, fault *why);
void tensor_list_free(tensor_list *list);

/* Parses a header or an index, which a fault calls `what`. NULL if it is not JSON. */
struct json_object *safetensors_json(const char *json, size_t length, const char *what, fault *why);

/* Widens `count` elements from `first` on. The type is not TENSOR_OTHER. */
void tensor_read(const tensor *from, size_t first, size_t count, float *values);

/* Whether a file is the stub that Git LFS leaves in place of one that was not fetched. */
bool is_lfs_pointer(const void *file, size_t size);
#define LFS_ADVICE                                                                                 \
    "it is a Git LFS pointer, and not the file itself; fetch that with `git lfs pull`"
